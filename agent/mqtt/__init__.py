"""Talking to a broker. Nothing here loads numpy or the engine."""
