"""Test-then-train on a table, through the worker's own tasks."""
