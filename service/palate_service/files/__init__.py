"""Reading records from people's files, and writing lists to them."""
