"""Bytes to events, and results to bytes. schemas/ describes each message."""
