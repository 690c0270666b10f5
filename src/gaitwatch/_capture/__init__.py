"""Records live agents. Nothing here may raise into the host program."""
