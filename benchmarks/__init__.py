"""Benchmarks: `benchmarks/run`."""
