"""Views of results: one module a question and medium. Nothing here reads input or prints."""
