"""Exact top-k search: bound every item's cosine cheaply, then score only the best bounds."""
