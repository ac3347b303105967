"""One named model: the examples that it keeps, and the estimator that learns them."""
