"""Lists and similar items over HTTP and the command line, and what heavy requests hold up."""

from collections.abc import Iterator
from itertools import count, islice
from statistics import median

from msgspec.json import encode

from benchmarks import workload
from benchmarks.service.features import samples
from benchmarks.service.features.meters import COSTS, Ask, asking, cost_of, held_up, milliseconds
from benchmarks.service.rig import Rig, Servers
from benchmarks.tables import print_growth, print_head, print_row
from palate.records import Label
from tests.harness.deployment import PALATE, WorkerProcess

ITEMS = 6_000
USERS = 200
USER_LIST = "/v1/users/u{user}/recommendations"
# Each request has its own {n}, so that a filter which names it is never found in the cache.
READS = {
    "A user's list": USER_LIST,
    "The same, `k=1000`": USER_LIST + "?k=1000",
    "The same, with a tag that 5% have": USER_LIST + "?require_tags=shelf3",
    "The same, with new filters each time": USER_LIST + "?exclude_tags=shelf3&exclude_ids={n}",
    "Similar items": "/v1/items/{n}/similar",
    "Similar items, `k=1000`": "/v1/items/{n}/similar?k=1000",
    "Similar items, with a tag that 5% have": "/v1/items/{n}/similar?require_tags=shelf3",
    "A profile": "/v1/users/u{user}/profile",
    "An explanation": "/v1/users/u{user}/explanations/{n}",
    "A search of titles": "/v1/items?q=library+{n}",
}
COMMANDS = (
    "--help",
    "recommend u1",
    "recommend u1 --top-k 1000",
    "recommend u1 --require-tags shelf3",
    "similar 1",
    "classify hello",
    "send u1 read 1",
    "status",
)


def recommending(servers: Servers) -> None:
    reads, commands = [], []
    for size in (ITEMS, 10 * ITEMS):
        with servers.rig() as rig:
            worker = _serving(rig, size)
            with asking(worker) as ask:
                reads.append([milliseconds(_ask_next, ask, p, count()) for p in READS.values()])
            commands.append([cost_of(rig.deployment, *PALATE, *c.split()) for c in COMMANDS])
            stalls = dict(_stalls(rig, worker)) if size > ITEMS else {}
    sizes = f"{ITEMS:,} items", f"{10 * ITEMS:,} items"
    print_head("Over HTTP, in median milliseconds.", "Request", *sizes, "Growth")
    for what, *pair in zip(READS, *reads, strict=True):
        print_growth(what, pair)
    print_head(f"The command line. {COSTS}", "Command", *sizes)
    for command, *pair in zip(COMMANDS, *commands, strict=True):
        print_row(f"`{command}`", *pair)
    caption = "The heaviest requests, and the longest that a health check waits beside each."
    print_head(caption, f"Request, at {sizes[1]}", "Milliseconds", "Longest wait")
    for what, figures in stalls.items():
        print_row(what, *figures)


def _serving(rig: Rig, size: int) -> WorkerProcess:
    rig.send("items", samples.tagged_items(size))
    rig.send("labels", samples.queries(3000))
    rig.send("events", islice(workload.events(size, USERS), USERS * workload.HISTORY))
    worker = rig.deployment.start_worker()
    rig.deployment.settle()
    return worker


def _ask_next(ask: Ask, path: str, numbers: Iterator[int]) -> None:
    n = next(numbers)
    ask(path.format(n=n % ITEMS, user=n % USERS))


def _stalls(rig: Rig, worker: WorkerProcess) -> Iterator[tuple[str, list[float]]]:
    ids, (email,) = [str(n) for n in range(11_000)], samples.emails(1, 180_000)
    visitor = {"item_ids": ids[:1000], "k": 1000, "filters": {"exclude_ids": ids[1000:]}}
    labels = [Label(x.message_id, "one", x.text, model="new") for x in samples.queries(10_000)]
    for what, path, body in (
        ("A visitor with 1,000 items, 10,000 excluded, `k=1000`", "recommendations", visitor),
        (f"Tagging {len(email.text) // 1000} KB", "classify", {"text": email.text}),
        ("Sending 10,000 events", "events", samples.timed_events(10_000)),
        ("Sending 10,000 labels", "labels", labels),
    ):
        runs = [_stall(rig, worker, f"/v1/{path}", encode(body)) for _ in range(3)]
        yield what, [*map(median, zip(*runs, strict=True))]


def _stall(rig: Rig, worker: WorkerProcess, path: str, body: bytes) -> tuple[float, float]:
    rig.deployment.settle()
    return held_up(worker, path, body)
