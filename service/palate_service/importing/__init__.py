"""From a file's records to Kafka."""
