"""The wire formats of input messages, a module each."""
