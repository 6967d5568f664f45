"""Real servers and programs for tests and benchmarks."""
