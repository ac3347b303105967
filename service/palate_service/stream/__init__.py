"""The only code that touches Kafka's client and Faust's internals."""
