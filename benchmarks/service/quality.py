"""NDCG of the lists that running workers publish, beside the evaluator's on the same targets."""

import time
from collections.abc import Sequence

import msgspec
from confluent_kafka import Consumer

from benchmarks import workload
from benchmarks.service.rig import Rig, Servers
from palate.recommend.evaluation import TARGETS
from palate.recommend.evaluation.evaluate import evaluate
from palate.recommend.evaluation.metrics import gains
from palate.recommend.evaluation.targets import Targets, sample
from palate.records import Event, Item, Recommendations
from palate_service.settings.schema import Settings

# Events sent at once, as if they had arrived within one turn of a busy worker.
BURST = 200
# Long enough for every worker to publish and learn the likes that it holds. It makes a run slow.
PAUSE_SECONDS, TARGETS_WITH_PAUSES = 0.3, 500


def read_log(name: str) -> tuple[list[Item], list[Event]]:
    folder = workload.DATA / "recs" / name
    return (
        msgspec.json.Decoder(Item).decode_lines((folder / "items.jsonl").read_bytes()),
        msgspec.json.Decoder(Event).decode_lines((folder / "events.jsonl").read_bytes()),
    )


def of_evaluator(name: str, count: int = TARGETS) -> float:
    defaults = Settings()
    options = defaults.betas, defaults.content, defaults.blend
    report = evaluate(*read_log(name), *options, targets=count)
    return report.rankings["blend"].ndcg.value


def of_service(
    servers: Servers, name: str, workers: int, count: int = TARGETS, pause_seconds: float = 0
) -> float:
    """Before each target, its user is sent a `refresh`, and the list that answers it is scored."""
    items, events = read_log(name)
    targets = sample(Targets(items, events, Settings().betas).required(), count)
    with servers.rig() as rig:
        rig.send("items", items)
        for _ in range(workers):
            rig.deployment.start_worker()
        rig.deployment.settle()
        consumer, sent, lists = rig.consumer_at_the_end(), 0, []
        for number, target in enumerate(targets, 1):
            for start in range(sent, target.position, BURST):
                _answers(rig, consumer, events[start : min(start + BURST, target.position)], start)
            sent = target.position
            time.sleep(pause_seconds)
            [found] = _answers(rig, consumer, [Event(target.user_id, "refresh")], -number)
            lists.append([place.item_id for place in found.items])
        consumer.close()
    return float(gains(targets, lists).mean())


def _answers(
    rig: Rig, consumer: Consumer, events: Sequence[Event], first_id: int
) -> list[Recommendations]:
    """Send events, and wait for the list that follows each user's last."""
    numbered = [msgspec.structs.replace(e, event_id=str(n)) for n, e in enumerate(events, first_id)]
    awaited = {event.user_id: event.event_id for event in numbered}
    rig.send("events", numbered)
    answers = []
    while awaited:
        record = consumer.poll(60)
        assert record is not None, "no list came"
        found = msgspec.json.decode(record.value(), type=Recommendations)
        if awaited.get(found.user_id) == found.event_id:
            del awaited[found.user_id]
            answers.append(found)
    return answers
