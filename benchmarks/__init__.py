"""Scripts that print every published figure. Run them with `python -m benchmarks.NAME`."""
