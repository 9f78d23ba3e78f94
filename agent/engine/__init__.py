"""Detection and prediction. Nothing here does I/O or reads a clock."""
