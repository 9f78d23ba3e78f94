"""The configuration file: its keys, their limits, and errors that a person can act on."""
