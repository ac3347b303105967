"""Faults on real Apache Kafka and Redis. `python -m tests.faults.chaos` is the long run."""
