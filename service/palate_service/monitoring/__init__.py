"""What a worker reports of itself: its health and its metrics."""
