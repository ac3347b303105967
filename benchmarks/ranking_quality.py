"""How well each ranking foresees likes on five public logs, and what each part of the blend adds.

python -m benchmarks.ranking_quality [ROW ...] [--validation] [--ablation [PART ...]] [--users S]
"""

import argparse
import gzip
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar
from unittest.mock import patch

import msgspec
import numpy as np

from benchmarks.tables import print_head, print_row
from benchmarks.workload import DATA
from palate.recommend import features, retrieval
from palate.recommend.evaluation.evaluate import VALIDATION_TARGETS, Task, run_tasks
from palate.recommend.evaluation.metrics import Estimate
from palate.recommend.evaluation.replay import Replay, replay
from palate.recommend.evaluation.targets import TEST_SLICE, TUNING_SLICE, Horizon, Targets, sample
from palate.recommend.keys import key_of
from palate.recommend.lists.context import after_reading
from palate.recommend.lists.scenarios import Scenario
from palate.recommend.lists.spec import ListSpec, Repeats
from palate.recommend.options import BlendOptions, ContentOptions
from palate.recommend.profile import Profile
from palate.recommend.recommender import Recommender
from palate.recommend.users.betas import Betas
from palate.records import Event, Item
from palate_service.importing.embedding import Embedder

BATCH = 1024
# With --validation, this share of diginetica's training clicks is held out.
HELD_OUT = 0.08
# What each ablation takes away: feature groups by their modules, and candidate sources.
PARTS = {
    "text": ("text", "similar_text", "similar_title"),
    "title search": ("similar_title",),
    "graph": ("proximity", "distant", "covisitation"),
    "distant anchors": ("distant",),
    "factors": ("factors",),
    "trend": ("trend", "trending"),
    "freshness": ("freshness", "new_items"),
    "repeats": ("repeats",),
    "visit": ("visit",),
}

Record = TypeVar("Record")
Figures = dict[str, dict[str, str]]  # by measure, then by ranking


class Run(NamedTuple):
    is_validation: bool  # if so, no test data is read
    targets: int
    has_baselines: bool = True
    embedding_model: str | None = None
    users: float = 1.0  # the share whose events are read


class Split(msgspec.Struct):
    split: str


def records(name: str, part: str, kind: type[Record]) -> list[Record]:
    path = next((DATA / "recs" / name).glob(f"{part}.jsonl*"), None)
    if path is None:
        raise SystemExit(f"{name} is missing: set PALATE_DATA to the folder of public data sets")
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return msgspec.json.Decoder(kind).decode_lines(data)


def items_of(name: str, run: Run) -> list[Item]:
    items = records(name, "items", Item)
    if run.embedding_model:
        Embedder(run.embedding_model).embed(items)
    return items


def is_sampled(event: Event, run: Run) -> bool:
    return key_of(event.user_id) // 1_000 % 1_000 < 1_000 * run.users


def cell(figure: Estimate | None) -> str:
    return f"{figure.value:.4f} ± {figure.high - figure.value:.4f}" if figure else ""


def replayed(
    name: str, kinds: Sequence[tuple[Horizon, Repeats]], run: Run, adds_items_when_met: bool = False
) -> Figures:
    """The protocol of `palate evaluate`."""
    items, events = items_of(name, run), records(name, "events", Event)
    if run.is_validation:
        events = events[: int(TEST_SLICE[0] * len(events))]
    events = [event for event in events if is_sampled(event, run)]
    found, tasks = Targets(items, events, Betas()), {}
    for horizon, repeats in kinds:
        targets = sample(found.eligible(horizon, repeats), run.targets)
        earlier = sample(found.eligible(horizon, repeats, TUNING_SLICE), VALIDATION_TARGETS)
        label = horizon.replace("_", " ") + (", repeats allowed" if repeats == "allow" else "")
        keys = Scenario(repeats=repeats)
        tasks[label] = Task(keys, 10, targets, earlier, run.has_baselines)
    options = Betas(), ContentOptions(), BlendOptions()
    state = Replay(items, *options, adds_items_when_met=adds_items_when_met)
    run_tasks(state, events, list(tasks.values()))
    figures: Figures = {}
    for label, task in tasks.items():
        rankings = task.scores(len(items)).rankings
        figures[f"{label}, NDCG@10"] = {name: cell(q.ndcg) for name, q in rankings.items()}
        if (name, label) == ("movielens", "next event"):
            figures["the same, cold"] = {name: cell(q.cold_ndcg) for name, q in rankings.items()}
    return figures


def splits(name: str, run: Run) -> dict[str, list[Event]]:
    found = defaultdict(list)
    for event, own in zip(
        records(name, "events", Event), records(name, "events", Split), strict=True
    ):
        if is_sampled(event, run):
            found[own.split].append(event)
    return found


def places(state: Replay, cases: Iterator[tuple[Profile, str]], spec: ListSpec) -> np.ndarray:
    """The place of each case's item in its profile's list, from 1, or infinity."""
    assert state.blend
    recommender, found = Recommender(state.catalog, state.blend), []
    while batch := list(islice(cases, BATCH)):
        lists = recommender.lists([profile for profile, _ in batch], spec, state.now).items
        for (_, item_id), listed in zip(batch, lists, strict=True):
            found.append(next((n for n, p in enumerate(listed, 1) if p.item_id == item_id), np.inf))
    return np.array(found, float)


def mean(values: np.ndarray, scale: float = 1, digits: int = 4) -> dict[str, str]:
    margin = 1.96 * values.std() / np.sqrt(len(values))
    return {"blend": f"{scale * values.mean():.{digits}f} ± {scale * margin:.{digits}f}"}


def trained(name: str, events: Sequence[Event], run: Run) -> Replay:
    return replay(items_of(name, run), events, Betas(), ContentOptions(), BlendOptions())


def sessions(run: Run) -> Figures:
    """Every prefix of a held-out session is a visitor's history, and may be repeated."""
    parts = splits("diginetica", run)
    train, test = parts["train"], parts["test"]
    if run.is_validation:
        cut = int((1 - HELD_OUT) * len(train))
        held_out = {event.user_id for event in train[cut:]}
        train, test = ([e for e in train if (e.user_id in held_out) == side] for side in (0, 1))

    def cases() -> Iterator[tuple[Profile, str]]:
        visitors: dict[str, Profile] = {}
        for event in test:
            before, item_id = visitors.get(event.user_id), str(event.item_id)
            if before:
                yield before, item_id
            visitors[event.user_id] = after_reading(before or Profile(), [item_id], Betas(), 0)

    found = places(trained("diginetica", train, run), cases(), ListSpec(k=20, repeats="allow"))
    return {"HR@20": mean(found <= 20, 100, 1), "MRR@20": mean(1 / found, 100, 2)}


def sequences(run: Run) -> Figures:
    """Only `train` is learned. The `valid` item joins the history, unless it is the target."""
    parts = splits("amazon-beauty", run)
    state = trained("amazon-beauty", parts["train"], run)
    profiles = state.profiles
    for event in () if run.is_validation else parts["valid"]:
        profiles[event.user_id] = after_reading(
            profiles[event.user_id], [str(event.item_id)], Betas(), 0
        )
    cases = (
        (profiles[e.user_id], str(e.item_id))
        for e in parts["valid" if run.is_validation else "test"]
    )
    found = places(state, cases, ListSpec(k=10))
    return {"HR@10": mean(found <= 10), "NDCG@10": mean(1 / np.log2(1 + found))}


EVENT_AND_VISIT: Sequence[tuple[Horizon, Repeats]] = [
    ("next_event", "exclude"),
    ("next_visit", "exclude"),
]
ROWS: dict[str, Callable[[Run], Figures]] = {
    "online-retail": partial(
        replayed, "online-retail", [("next_visit", "allow"), ("next_visit", "exclude")]
    ),
    "diginetica": sessions,
    "amazon-beauty": sequences,
    "movielens": partial(replayed, "movielens", EVENT_AND_VISIT),
    "deskdrop": partial(replayed, "deskdrop", EVENT_AND_VISIT),
    "deskdrop-added": partial(replayed, "deskdrop", EVENT_AND_VISIT[:1], adds_items_when_met=True),
}


@contextmanager
def without(names: Sequence[str]) -> Iterator[None]:
    groups = [g for g in features.GROUPS if g.compute.__module__.rsplit(".")[-1] not in names]
    sources = [source for source in retrieval.SOURCES if source.name not in names]
    for name, group in (("text", features.text.GROUP), ("repeats", features.repeats.GROUP)):
        if name in names:  # the rules and the reasons need these features to exist
            groups.append(group._replace(compute=lambda *_: None))
    with patch.object(features, "GROUPS", groups), patch.object(retrieval, "SOURCES", sources):
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    parser.add_argument("--validation", action="store_true", help="use training data only")
    parser.add_argument("--ablation", nargs="*", choices=PARTS, help="leave out each part in turn")
    parser.add_argument("--targets", type=int, default=10_000, help="most likes or visits to score")
    parser.add_argument("--no-baselines", action="store_true", help="score the blend alone")
    parser.add_argument("--embed", metavar="MODEL", help="give the items this model's embeddings")
    parser.add_argument(
        "--users", type=float, default=1.0, help="read only this share of the users"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - ROWS.keys():
        parser.error(f"there is no row {min(unknown)}")
    run = Run(
        arguments.validation,
        arguments.targets,
        not arguments.no_baselines,
        arguments.embed,
        arguments.users,
    )

    print_head("Ranking quality", "Log", "Measure", "Ranking", "Figure")
    for name in arguments.rows or ROWS:
        for part in [""] if arguments.ablation is None else ["", *(arguments.ablation or PARTS)]:
            with without(PARTS.get(part, ())):
                figures = ROWS[name](run._replace(has_baselines=False) if part else run)
            for measure, by_ranking in figures.items():
                for ranking, figure in by_ranking.items():
                    print_row(
                        name, measure, f"{ranking} without {part}" if part else ranking, figure
                    )


if __name__ == "__main__":
    main()
