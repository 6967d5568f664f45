"""The `performance` detector, which holds predictions against their labels."""
