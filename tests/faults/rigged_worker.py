"""`palate worker`, with traps between its commit steps.

A test arms one by writing `SIGNAL STEP` to the file `trap-PID` in the worker's folder. The worker
sends itself the signal when it next gets to that step with something to write.
"""

import argparse
import os
import signal
import sys
from contextvars import ContextVar
from pathlib import Path

from palate_service.agents.recommender.agent import RecommenderAgent
from palate_service.agents.recommender.partition import Partition
from palate_service.cli.main import main
from palate_service.store.profiles import ProfileStore
from palate_service.store.reports import ReportStore
from palate_service.stream import membership
from palate_service.stream.publisher import Publisher
from palate_service.topics.event_log import LogRecord

deliveries = LogRecord.deliveries
GUARDS_OFF = {
    "offset": (Partition, "is_replay", lambda *_: False),
    "marks": (LogRecord, "deliveries", lambda record, _, now: deliveries(record, {}, now)),
}


async def trapped(names, write, whole, part):
    """Write `whole`, unless a trap springs before that, after it, or once `part` is written."""
    trap = Path(f"trap-{os.getpid()}")
    how, _, step = (trap.read_text() if part and trap.exists() else "").partition(" ")
    when, _, name = step.partition(" ")
    when = when if name in names else None

    def spring():
        trap.unlink()
        os.kill(os.getpid(), signal.Signals[how])

    if when == "amid":
        await write(part)
    if when in ("before", "amid"):
        spring()
    await write(whole)
    if when == "after":
        spring()


def lay_traps():
    publish, save = Publisher.publish_together, ProfileStore.save
    process, is_merging = RecommenderAgent.process, ContextVar("is_merging", default=False)

    async def trapped_publish(self, topics):
        filled = [(t, p, some) for t, parts in topics.items() for p, some in parts.items() if some]
        halves = [{topic: {p: some[: (len(some) + 1) // 2]}} for topic, p, some in filled]
        names = {topic.rpartition(".")[2] for topic, _, _ in filled}
        if "event-log" in names:
            names = {"merge" if is_merging.get() else "event-log"}
        await trapped(names, lambda t: publish(self, t), topics, halves and halves[0])

    async def trapped_save(self, changes):
        singles = [{p: change} for p, change in changes.items() if change.users]
        await trapped({"save"}, lambda c: save(self, c), changes, singles and singles[0])

    async def trapped_totals(self, expected, progress, changed, *more, save=ReportStore.save):
        saved = []

        async def write(fields):
            saved.append(await save(self, expected, progress, fields, *more))

        await trapped({"totals"}, write, changed, changed)
        return saved[0]

    async def noted_process(self, batch):
        is_merging.set(True)  # whatever this agent's task writes to the log is for a merge
        await process(self, batch)

    Publisher.publish_together, ProfileStore.save = trapped_publish, trapped_save
    RecommenderAgent.process, ReportStore.save = noted_process, trapped_totals


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--session-ms", type=int, default=membership.SESSION_MS)
    parser.add_argument("--without", nargs="*", choices=GUARDS_OFF, default=[])
    options = parser.parse_args()
    membership.SESSION_MS = options.session_ms
    for guard in options.without:
        setattr(*GUARDS_OFF[guard])
    lay_traps()
    sys.argv[1:] = ["worker"]
    main()
