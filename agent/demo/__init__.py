"""A simulated lab, an embedded broker and the real daemon."""
