"""Detectors that say when a stream, or a model's hold on it, has changed."""
