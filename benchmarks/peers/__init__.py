"""What the worker is measured beside. Each is a script with its own process."""
