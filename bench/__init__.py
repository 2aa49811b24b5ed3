"""Measures wasmill, beside Kafka Streams and Flink where they can do the same work."""
