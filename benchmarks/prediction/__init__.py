"""What the benchmarks of predictions share: streams, contestants, tables and figures."""
