"""Takagi–Sugeno–Kang fuzzy classifiers that learn from a stream."""
