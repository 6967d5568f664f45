"""Sends a table's rows to the input topics."""
