"""The kernels that describe candidates, one file for each kind of evidence."""
