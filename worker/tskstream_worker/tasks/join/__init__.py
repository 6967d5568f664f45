"""Holds served events until their labels come."""
