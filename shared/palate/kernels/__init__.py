"""Building blocks for code that numba compiles."""
