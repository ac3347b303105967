"""Profiles, the catalog and the rankings. Start reading at `pipeline.py`.

met      A user has met an item once an event on it has changed their profile.
like     An event with a positive beta, except a middling rating.
key      The 64-bit hash of an id.
row      An item's index in the catalog's arrays.
slot     An item's index in the arrays of the statistics.
span     The start and end of one owner's values, in a flat array that many share.
signal   A named set of features, which an operator can see the weight of and pin.
pin      To fix a signal's weight instead of learning it, or an item's position in a list.
list     One user's recommendations. `list_` is its index in a batch.
audience About how many users have met an item: see `statistics.items.audience_of`.
clock    Time measured in weighted likes, not in seconds.
"""
