"""Runs tasks on Kafka, exactly once."""
