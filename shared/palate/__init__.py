"""Records and maths for streaming recommendations and tagging. Nothing here does I/O."""
