"""The parts of the benchmark. Each has a `run`, which prints its tables."""
