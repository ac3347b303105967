"""From an event to its user's new state. Start reading at `applying.py`."""
