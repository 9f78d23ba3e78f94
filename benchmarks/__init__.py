"""Measurements of ecd-agent beside its peers. Run one with `python -m benchmarks.NAME`."""
