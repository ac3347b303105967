"""State that every worker holds whole, as a function of one topic."""
