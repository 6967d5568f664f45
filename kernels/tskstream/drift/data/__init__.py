"""The `data` detector, which needs no labels."""
