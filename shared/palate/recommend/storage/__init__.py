"""Training batches and snapshots as bytes."""
