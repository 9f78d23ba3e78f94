"""The live agent: one loop that does all the work."""
