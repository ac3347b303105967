"""From bytes to valid records: Palate's own, someone else's, and patches to an item."""
