"""Fitting a model's weights and confidence to examples that were held out of it."""
