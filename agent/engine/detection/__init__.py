"""Noticing that the inputs have changed, and which concept they now belong to."""
