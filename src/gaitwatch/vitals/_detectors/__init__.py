"""Rules that read what a person typed. They run locally, and keep none of the text."""
