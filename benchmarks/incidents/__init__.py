"""How often people are paged in ordinary life, and whether they are when something breaks."""
