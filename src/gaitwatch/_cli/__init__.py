"""The command line: one thin module a command. Each imports what it needs when it runs."""
