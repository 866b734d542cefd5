"""One-class benchmarks."""
