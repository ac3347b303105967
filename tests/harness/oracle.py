"""The `content` method, written densely from its formula with scikit-learn and none of Palate."""

from collections import defaultdict

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

TOLERANCE = 0.001


def beta_of(event):
    if event["type"] == "read":
        return None if event.get("dwell_seconds", 5) < 5 else 0.5
    if event["type"] == "rate":
        return -3 if event["rating"] <= 2 else 1 if event["rating"] >= 4 else 0.5
    return -3 if event["type"] == "delete" else None


def histories(events):
    """Each user's (item id, beta) pairs since they were last forgotten."""
    by_user = defaultdict(list)
    for event in events:
        user_id = str(event["user_id"])
        history = by_user[user_id]
        if event["type"] == "forget":
            del by_user[user_id]
        elif (beta := beta_of(event)) is not None:
            history.append((str(event["item_id"]), beta))
    return dict(by_user)


class Oracle:
    """Expects a worker that runs with `content` ranking and no stop words."""

    def __init__(self, items, alpha=0.8, **vectorizer_options):
        texts = [
            " ".join([item.get("title", ""), item.get("text", ""), *item.get("tags", [])])
            for item in items
        ]
        self.vectors = TfidfVectorizer(**vectorizer_options).fit_transform(texts)
        self.rows = {str(item["item_id"]): row for row, item in enumerate(items)}
        self.hidden = [row for row, item in enumerate(items) if not item.get("available", True)]
        self.alpha = alpha

    def cosines(self, history):
        """One per item. An item that may not be listed gets minus infinity."""
        profile = np.zeros(self.vectors.shape[1])
        for item_id, beta in history:
            profile *= self.alpha
            if (row := self.rows.get(item_id)) is not None:
                span = slice(*self.vectors.indptr[row : row + 2])
                profile[self.vectors.indices[span]] += beta * self.vectors.data[span]
        length = np.linalg.norm(profile)
        cosines = self.vectors @ profile / (length if length > 1e-9 else np.inf)
        cosines[[self.rows[i] for i, _ in history if i in self.rows] + self.hidden] = -np.inf
        return cosines

    def fault_in(self, listed, history, k=10):
        """What is wrong with a list's items, or None."""
        cosines = self.cosines(history)
        best = np.sort(cosines)[::-1][:k]
        if len({place["item_id"] for place in listed}) != len(listed) or len(listed) > k:
            return "the list repeats an item or is too long"
        for rank, expected in enumerate(best):
            if rank >= len(listed):
                return f"place {rank} is missing, score {expected}" if expected > 1e-5 else None
            item_id, score = listed[rank]["item_id"], listed[rank]["score"]
            if abs(score - cosines[self.rows[item_id]]) > TOLERANCE or score <= 0:
                return f"{item_id} scores {score}, not {cosines[self.rows[item_id]]}"
            if abs(score - expected) > TOLERANCE:
                return f"place {rank} scores {score}, not {expected}"
        return None

    def faults(self, lists, events, k=10):
        """What is wrong with each user's last list, for the users whose list is wrong."""
        expected = histories(events)
        faults = {u: "has a list" for u, found in lists.items() if found and u not in expected}
        for user_id, history in expected.items():
            found = lists.get(user_id)
            if fault := self.fault_in(found["items"], history, k) if found else "has no list":
                faults[user_id] = fault
        return faults
