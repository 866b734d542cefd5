"""One-class benchmarks. Each script takes `--dev` to run on the development rows instead."""
