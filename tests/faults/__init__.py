"""The fault harness: `python -m tests.faults --help`."""
