"""Views of results: a package a question, a module a medium. Nothing here reads input or prints."""
