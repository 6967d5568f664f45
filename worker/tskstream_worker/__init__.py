"""The Kafka service and the command line."""
