"""Real servers on loopback, with no Docker and no root."""
