"""What the `Catalog` holds of each item: its vectors, attributes, dates and availability."""
