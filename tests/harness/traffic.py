"""Seeded events and messages, and the profiles that they must leave behind."""

import random
from collections import Counter, defaultdict

import numpy as np

from tests.harness.oracle import beta_of
from tests.harness.samples import BOOKS, LABELS

# Both tokenisers read ASCII alike.
ITEMS = [book for book in BOOKS if ascii(book) == repr(book)]
COLUMNS = {item["item_id"]: column for column, item in enumerate(ITEMS)}
# An event applied twice still shows 500 of its user's events later.
ALPHA = 0.99
PATCHED_ITEMS = 10
LOGIN_SHARE = 0.01  # of the draws, each of which makes some eight events


class Traffic:
    """Keeps `w <- alpha * w; w[item] += beta` in one dense row per user, with none of Palate.

    At alpha 1 the order of events does not matter, and nothing is made that would depend on it.
    """

    def __init__(self, seed, users, alpha=ALPHA):
        self.alpha, self.beta_of = alpha, beta_of
        self.weights, self.met = {}, {}
        self.last_event_ids = {}
        """Of every user who has had an event, forgotten or not."""
        self.fresh_starts = Counter()
        self.attributes, self.patch_count = defaultdict(dict), 0
        self.scenarios = ["default"]
        """Those whose topics must have every user's list."""
        self.leeway = {}
        """For those who logged in: how far the order of their two ids' events can move a weight."""
        self._merged_into = {}
        self._liked = {}
        self.event_count = self.message_count = self.first_likes = 0
        self._forgotten = set()
        self._random, self._users = random.Random(seed), users

    @property
    def is_ordered(self):
        return self.alpha < 1

    def events(self, count):
        """Three in four have no id, so that the window of ids cannot hide a repeat."""
        events = []
        while len(events) < count:
            if self._random.random() < LOGIN_SHARE:
                events += map(self.note, self._login())
            event = self._event()
            events.append(self.note(event))
            if "event_id" in event and self._random.random() < 0.05:
                events.append(event)  # a producer's retry
        return events

    def messages(self, count):
        numbers = range(self.message_count, self.message_count + count)
        self.message_count += count
        samples = self._random.choices(LABELS, k=count)
        return [
            {"message_id": f"m{n}", "text": sample["text"], "model": sample.get("model", "default")}
            for n, sample in zip(numbers, samples, strict=True)
        ]

    def patches(self, count):
        """(item id, patch) pairs. Few share an item and an attribute, so a lost one shows."""
        patches = []
        for number in range(self.patch_count, self.patch_count + count):
            item_id, change = ITEMS[number % PATCHED_ITEMS]["item_id"], {f"a{number % 97}": number}
            self.attributes[item_id] |= change
            patches.append((item_id, {"attributes": change}))
        self.patch_count += count
        return patches

    def note(self, event):
        """Count on this event being sent."""
        user_id = self._merged_into.get(event["user_id"], event["user_id"])
        if user_id not in self.weights and event["type"] != "forget":
            self.fresh_starts[user_id] += user_id in self.last_event_ids
            self.weights[user_id], self.met[user_id] = np.zeros(len(ITEMS)), set()
            self._liked[user_id] = set()
        if event["type"] == "forget":
            self.weights.pop(user_id, None)
            self._forgotten.add(user_id)
        elif event["type"] == "merge":
            old_id = event["from_user_id"]
            self._merged_into[old_id] = user_id
            self.weights[user_id] += self.weights.pop(old_id)
            self.met[user_id] |= self.met.pop(old_id)
            self._liked[user_id] |= self._liked.pop(old_id)
        elif (beta := self.beta_of(event)) is not None:
            is_new_like = beta > 0 and event.get("rating", 5) >= 4
            is_new_like &= event["item_id"] not in self._liked[user_id]
            self._liked[user_id] |= {event["item_id"]} if is_new_like else set()
            # A user who was lately forgotten teaches the blend nothing.
            self.first_likes += is_new_like and user_id not in self._forgotten
            self.weights[user_id] *= self.alpha
            self.weights[user_id][COLUMNS[event["item_id"]]] += beta
            self.met[user_id].add(event["item_id"])
        self.last_event_ids[user_id] = event.get("event_id")
        self.event_count += 1
        return event

    def _login(self):
        """A visitor logs in, and goes on under both ids. One in four then has an id forgotten."""
        draw, old, new = self._random, f"visitor{self.event_count}", f"member{self.event_count}"
        a, b, c, d, e = ({"item_id": item["item_id"]} for item in draw.sample(ITEMS, 5))
        reads = [(old, a), (old, b), (new, c), (old, d), (new, e)]
        events = [{"user_id": user_id, "type": "read"} | item for user_id, item in reads]
        events.insert(3, {"user_id": new, "type": "merge", "from_user_id": old})
        self.leeway[new] = 0.5 * (1 - self.alpha ** len(reads))
        if self.is_ordered and draw.random() < 0.25:
            # One key keeps them in order. They hold no like, since the `forget` may overtake it.
            events = [e | {"type": "rate", "rating": 3} if "item_id" in e else e for e in events]
            events.append({"user_id": draw.choice([old, new]), "type": "forget"})
            return [event | {"key": new} for event in events]
        return events

    def _event(self):
        draw = self._random
        user = draw.randrange(self._users)
        event = {"user_id": f"u{user}"}
        # Forgetting wipes out the evidence, so most users never do.
        if self.is_ordered and user % 10 == 0 and draw.random() < 0.1:
            return event | {"type": "forget"}
        if draw.random() < 0.25:
            event["event_id"] = f"e{self.event_count}"
        event["type"] = draw.choices(["read", "rate", "delete", "refresh"], [70, 22, 4, 4])[0]
        if event["type"] != "refresh":
            # Each user keeps to a part of the catalog, so that there is always more to list.
            event["item_id"] = ITEMS[(user + draw.randrange(60)) % len(ITEMS)]["item_id"]
        if event["type"] == "rate":
            event["rating"] = draw.choice([1, 3, 4, 4, 5, 5])
        if event["type"] == "read" and draw.random() < 0.1:
            event["dwell_seconds"] = draw.randrange(10)
        return event
