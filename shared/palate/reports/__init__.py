"""Whether the lists work: what was shown, what came of it, and which variant does best.

A user's owner credits their events to lists (`attribution`), which gives anonymous outcomes. Those
are added up by day (`totals`), and a report is read from the totals (`report`, `experiments`).
"""
