"""The commands, a folder each. A `command.py` has the flags, and imports the rest when it runs."""
