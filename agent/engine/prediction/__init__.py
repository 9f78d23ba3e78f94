"""Classifiers, and the votes that join them."""
