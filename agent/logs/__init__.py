"""Recorded files to readings: text, then a table's columns, then batches of numbers."""
