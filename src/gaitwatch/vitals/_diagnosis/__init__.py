"""Level 3 of the protocol: what an agent's observations say about it."""
