"""What `gaitwatch peers init` adds to a repository."""
