"""One module a container. Each gives raw spans and log records, and knows no dialect."""
