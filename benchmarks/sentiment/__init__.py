"""The sentiment benchmarks. Each module with a `main` prints its tables when run."""
