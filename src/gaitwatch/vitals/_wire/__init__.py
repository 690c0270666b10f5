"""Level 2 of the protocol: the document that is uploaded, and what a receiver keeps of one."""
