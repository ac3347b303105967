import msgspec

from palate.moderation.history import Entry, History
from palate.moderation.queue import SAMPLE_EVERY, ReviewQueue, for_review
from palate.records import Message, Tag


def tag(message_id, confidence, model="m"):
    return Tag(message_id, model, "spam", confidence, confidence >= 0.9, {})


def queue_of(tags, history=None):
    history = history or History()
    queue = ReviewQueue(0, history.is_labelled)
    history.on_change = queue.recheck
    for offset, one in enumerate(tags):
        queue.put(one, offset)
    return queue


def label(history, serial, message_id):
    history.put(Entry(serial, "m", message_id, ("spam",), None, None, 0, 0))


def first(queue, labelled=0, k=100):
    return [queued.message_id for queued in queue.first("m", labelled, k)]


def test_the_least_sure_band_comes_first_and_within_it_the_newest():
    unanswered = Tag("e", "m", None, 0, False, {}, reason="no labels")
    tags = [tag("a", 0.51), tag("b", 0.85), tag("c", 0.59), tag("d", 0.5, "other"), unanswered]
    assert first(queue_of(tags)) == ["e", "c", "a", "b"]


def test_one_who_always_labels_the_first_goes_through_the_whole_list_in_order():
    history, kinds = History(), (("u", 0.6), ("s", 1))
    queue = queue_of([tag(f"{kind}{n}", c) for kind, c in kinds for n in range(9)], history)
    whole, labelled = first(queue), []
    assert [name[0] for name in whole[:SAMPLE_EVERY]] == ["u", "u", "u", "u", "s"]
    while queue.waiting("m"):
        labelled += first(queue, len(labelled), 1)
        label(history, len(labelled), labelled[-1])
    assert labelled == whole
    assert len(set(whole)) == 18


def test_a_message_returns_to_its_place_when_its_last_label_goes():
    history = History()
    label(history, 0, "a")
    queue = queue_of([tag(name, 0.6) for name in "abcd"], history)
    for serial, name in enumerate("bbc", 1):
        label(history, serial, name)
    history.remove("m", 2)
    assert (first(queue), queue.waiting("m")) == (["d"], 1)
    history.remove("m", 1)
    assert first(queue) == ["d", "b"]
    history.clear()
    assert (first(queue), queue.waiting("m")) == (["d", "c", "b", "a"], 4)


def test_a_message_waits_once_and_leaves_when_its_last_record_expires():
    queue = queue_of([tag("a", 0.95), tag("b", 0.6), tag("a", 0.7)])
    assert (first(queue), queue.waiting("m")) == (["b", "a"], 2)
    queue.drop_before(2)
    assert first(queue) == ["a"]
    queue.drop_before(3)
    assert (first(queue), queue.waiting("m")) == ([], 0)


def test_sure_messages_are_sampled_and_a_long_one_is_cut_to_fit():
    messages = [Message(str(n), "é" * 1000, format="html") for n in range(2000)]
    tags = [tag(message.message_id, 0.95) for message in messages]
    reviews = list(for_review(messages, tags, 0.1, 500))
    assert 160 < len(reviews) < 240
    assert all(
        len(msgspec.json.encode(r)) <= 500 and r.text and r.format == "html" for r in reviews
    )
