"""The model that scores candidates from their features, and the examples that it learns from."""
