"""One module a library. Each imports that library, and is itself imported only on request."""
