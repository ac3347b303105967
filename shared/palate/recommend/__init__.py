"""Profiles, the catalog and the rankings."""
