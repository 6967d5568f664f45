"""Moves a stopped deployment to another state."""
