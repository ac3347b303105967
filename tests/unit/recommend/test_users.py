"""What an event does to its user: repeats, `forget` in any order of arrival, and expiry."""

from itertools import count

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from palate.recommend.keys import key_of
from palate.recommend.profile import Profile
from palate.recommend.users.applying import Users
from palate.recommend.users.betas import Betas
from palate.recommend.users.event_ids import ID_BYTES, POSITION_BYTES
from palate.recommend.users.events import Action, Delivery, WeighedEvent, weigh
from palate.records import Event, Filters
from palate.times import DAY_MS


class Sender:
    """Sends one user's events through a single partition."""

    def __init__(self):
        self.users, self._offsets = Users(), count()

    def __call__(self, kind, item_id=None, now=0, **more):
        event = weigh(Event("ann", kind, item_id, **more), Betas(), 0, next(self._offsets), now)
        return self.users.apply(event, 0, 0.8, now)

    @property
    def ann(self):
        return self.users.users["ann"]


def test_a_repeat_changes_nothing_within_ten_thousand_events_and_a_day():
    send = Sender()
    send("read", "a", now=DAY_MS - 1, event_id="first")
    for number in range(9998):
        send("refresh", now=DAY_MS + number, event_id=number)
    send("delete", "a", now=2 * DAY_MS - 2, event_id="last")
    before = repr(send.ann)
    send("read", "a", now=2 * DAY_MS - 1, event_id="first", filters=Filters(("tag",)))
    assert repr(send.ann) == before


def test_older_ids_are_dropped_but_for_the_last_32():
    send = Sender()
    for number in range(100):
        send("refresh", event_id=number)
    send("refresh", now=400 * DAY_MS, event_id="much later")
    assert len(send.ann.recent_ids) == 32 * (ID_BYTES + POSITION_BYTES)
    send("read", "a", now=800 * DAY_MS, event_id=69)
    assert send.ann.profile == Profile()


def test_ids_outlast_a_forget():
    send = Sender()
    send("read", "a", event_id="old")
    send("forget", event_id="f")
    send("read", "a", event_id="old")
    assert send.ann is None
    send("read", "b")
    send("forget", event_id="f")
    assert send.ann.profile.met["key"].tolist() == [key_of("b")]


def test_likes_teach_nothing_for_an_hour_after_a_forget():
    send = Sender()
    assert send("read", "a").event.item_key == key_of("a")
    send("forget", now=1000)
    assert send("read", "a", now=3_600_999) is None
    assert send("read", "b", now=3_601_000)


def test_an_expiry_spares_a_user_who_has_come_back_since():
    send = Sender()
    send("refresh", now=2000)
    send.users.apply(WeighedEvent(Action.EXPIRE, "ann", time=1000), 0, 1, 3000)
    assert send.ann
    send.users.apply(WeighedEvent(Action.EXPIRE, "ann", time=2000), 0, 1, 4000)
    assert send.ann is None


def arriving(*events):
    """What ann has met after (source, time, type, item, more), with the first too old to replay."""
    users, log = Users(), []
    for offset, (source, time, kind, item_id, more) in enumerate(events):
        event = weigh(Event("ann", kind, item_id), Betas(), source, offset, time)
        log.append(Delivery(replace(event, **more), source, 1.0, time))
        users.apply(*log[-1])
        if users.needs_replay:
            users.replay(users.needs_replay.pop(), log[1:])
    keys = (user.profile if (user := users.users["ann"]) else Profile()).met["key"]
    return {item_id for item_id in "abc" if key_of(item_id) in keys}


def test_a_forget_with_an_older_time_brings_nothing_back():
    first = [(0, 1, "refresh", None, {}), (0, 100, "read", "a", {}), (0, 110, "forget", None, {})]
    assert arriving(*first, (0, 115, "read", "b", {}), (1, 90, "forget", None, {})) == {"b"}


def test_a_resent_event_does_not_hide_that_a_later_one_overtook_the_forget():
    events = [(0, 201, "read", "b", {}), (0, 50, "read", "a", {"is_resent": True})]
    assert arriving((0, 1, "refresh", None, {}), *events, (1, 200, "forget", None, {})) == {"b"}


def test_a_replay_knows_a_repeat_whose_original_it_does_not_read():
    x, y = {"event_id": "x"}, {"event_id": "y"}
    later = [(0, 201, "read", "a", x), (0, 202, "read", "b", y)]
    assert arriving((0, 1, "read", "a", x), *later, (1, 200, "forget", None, {})) == {"b"}


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from("rrrfF")), max_size=15), st.data())
def test_in_any_order_of_arrival_just_the_events_after_the_last_forget_remain(sent, data):
    """`F` is a `forget` that notes where the sources end, and `f` one that goes by its time."""
    sources, kept = {0: [], 1: [], 2: []}, set()
    for time, (source, kind) in enumerate(sent, 1):
        event = Event("ann", "read" if kind == "r" else "forget", str(time), event_id=time)
        weighed = weigh(event, Betas(), source, len(sources[source]), time)
        if kind == "F":
            weighed.source_ends = {key: len(held) for key, held in sources.items()}
        sources[source].append(Delivery(weighed, source, 1.0, 100))
        kept = kept | {key_of(str(time))} if kind == "r" else set()

    users, log = Users(), []
    for source in data.draw(st.permutations([source for source, _ in sent])):
        log.append(sources[source].pop(0))
        users.apply(*log[-1])
        if users.needs_replay and (len(log) == len(sent) or data.draw(st.booleans())):
            users.replay(users.needs_replay.pop(), log)
    met = (user.profile if (user := users.users.get("ann")) else Profile()).met
    assert dict(met[["key", "weight"]].tolist()) == dict.fromkeys(kept, 0.5)
