"""Timings and scores, each beside its peer in the same run. `python -m benchmarks [NAME ...]` runs them."""
