"""From a message to its features: message -> document -> terms -> the subwords of each word."""
