"""All that gaitwatch sends over the network."""
