"""Turns files into runs: find them, decode them, recognise each format by its content."""
