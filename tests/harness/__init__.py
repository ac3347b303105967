"""Real servers, real workers, a client that is not Palate's, and an independent oracle."""
