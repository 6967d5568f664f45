"""The broker, behind a few small classes that speak in records and offsets."""
