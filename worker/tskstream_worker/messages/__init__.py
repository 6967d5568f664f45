"""The messages that come in and go out. schemas/ describes each."""
