"""The review queue, the history of labels and live quality."""

from itertools import repeat

from msgspec.json import encode
from msgspec.structs import replace

from benchmarks.service.features import samples
from benchmarks.service.features.meters import Figures, WorkerMeter, print_sizes
from benchmarks.service.rig import Rig, Servers
from palate.records import Message

SIZES = (10_000, 100_000)
LABELS_PER_USER = 5
READS = {
    "the review queue": "/v1/review",
    "the models": "/v1/models",
    "a page of labels": "/v1/labels",
    "the last page": "/v1/labels?before=100",
    "a user's labels": "/v1/labels?user_id=u1",
    "a search of labels": "/v1/labels?q=card+arrive",
    "the labels' sources": "/v1/labels/sources",
    "live quality": "/v1/models/default/quality?days=90",
    "`/metrics`": "/metrics",
    "a user's export": "/v1/users/u1/export",
}


def moderation(servers: Servers) -> None:
    caption = "Messages that await review under 77 labels, and as many that users have labelled."
    sizes = {f"{size:,} of each": size for size in SIZES}
    print_sizes(servers, caption, sizes, _figures, review=True, review_sample=1)


def _figures(rig: Rig, size: int) -> Figures:
    rig.send("labels", (replace(x, message_id=f"t{x.message_id}") for x in samples.queries(1000)))
    meter, queries = WorkerMeter(rig), samples.queries(2 * size)
    meter.start()
    messages = [Message(query.message_id, query.text) for query in queries]
    yield "Topics: a message, to the queue", meter.drained("messages", messages)
    labels = [
        replace(label, user_id=f"u{number // LABELS_PER_USER}", import_id="all")
        for number, label in enumerate(queries[size:])
    ]
    yield "Topics: a label, to the history", meter.drained("labels", labels)
    yield "Restart", meter.start()
    assert meter.worker.request("/v1/review")[1]["waiting"] == size
    for what, path in READS.items():
        yield f"HTTP: {what}", meter.each(repeat((path,)))
    yield "Command: `labels export`", meter.command("labels", "export")
    yield "HTTP: undoing them all", meter.once("/v1/labels/undo", encode({"import_id": "all"}))
    yield "Peak memory", meter.peak_memory()
