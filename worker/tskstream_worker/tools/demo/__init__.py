"""The real worker on librdkafka's built-in broker, with a live view."""
