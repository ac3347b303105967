"""Everything that a settled deployment holds, against what its traffic must have left."""

import json
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from redis import Redis, RedisCluster

from palate.recommend.keys import key_of
from palate.recommend.lists.scenarios import Scenario, StoredScenario, scenarios_from_toml
from palate_service.store.checkpointed import MARKER
from palate_service.store.profiles import decode_user
from tests.harness.oracle import Oracle
from tests.harness.traffic import COLUMNS, ITEMS

PROBE = "probe-"  # starts the ids of users who are no part of the traffic
MAIL = """
[mail]
publish = true
variants = {plain = {share = 0.5}, titled = {share = 0.5, include = ["title"]}}
"""
WEIGHT_TOLERANCE = 2e-4  # weights are 32-bit floats
_ITEM_IDS = {key_of(item_id): item_id for item_id in COLUMNS}


@dataclass
class Verdict:
    """What is wrong, by user, item or message."""

    wrong_profiles: dict = field(default_factory=dict)
    wrong_lists: dict = field(default_factory=dict)
    wrong_versions: dict = field(default_factory=dict)
    wrong_items: dict = field(default_factory=dict)
    missing_tags: dict = field(default_factory=dict)
    disagreements: dict = field(default_factory=dict)
    stale_lists: int = 0
    """Lists published on top of newer ones. Only a freeze or a hang may cause them."""

    @property
    def faults(self):
        return {
            name: found for name, found in vars(self).items() if found and name != "stale_lists"
        }

    def __str__(self):
        return "; ".join(
            f"{len(found)} {name}, such as {next(iter(found.items()))}"
            for name, found in self.faults.items()
        )


def judge(deployment, traffic):
    verdict = Verdict()
    profiles = stored_profiles(deployment)
    _judge_profiles(verdict, profiles, traffic)
    check_scores = deployment.settings.get("ranking") == "content"
    for scenario in traffic.scenarios:
        topic, own = f"recommendations.{scenario}".removesuffix(".default"), Verdict()
        lists = _judge_versions(own, deployment.read(topic), traffic)
        if scenario != "default":  # a user who was erased before it was published needs no null
            lists = dict.fromkeys(traffic.last_event_ids.keys() - traffic.weights.keys()) | lists
        _judge_lists(own, lists, profiles, traffic, check_scores)
        _judge_origins(own, lists, scenario)
        verdict.wrong_lists |= {(scenario, u): fault for u, fault in own.wrong_lists.items()}
        verdict.wrong_versions |= {(scenario, u): fault for u, fault in own.wrong_versions.items()}
        verdict.stale_lists += own.stale_lists
    _judge_items(verdict, deployment.read("items"), traffic)
    tagged = {tag["message_id"] for tag in deployment.tags() if tag["label"]}
    messages = (f"m{n}" for n in range(traffic.message_count))
    verdict.missing_tags = {message: "no tag" for message in messages if message not in tagged}
    return verdict


def redis_client(url):
    url = url.partition(",")[0]  # one node of a cluster will do
    client = Redis.from_url(url)
    return RedisCluster.from_url(url) if client.info("cluster")["cluster_enabled"] else client


def stored_profiles(deployment):
    """Each user's weight on each item that they have met."""
    profiles = {}
    with redis_client(deployment.settings["redis_url"]) as client:
        for key in client.scan_iter(f"{deployment.settings['prefix']}:users:*"):
            for user_id, stored in client.hgetall(key).items():
                if user_id and not user_id.startswith((MARKER, PROBE.encode())):
                    met = decode_user(stored).profile.met[["key", "weight"]].tolist()
                    profiles[user_id.decode()] = {_ITEM_IDS[key]: weight for key, weight in met}
    return profiles


def _judge_profiles(verdict, profiles, traffic):
    for user_id in profiles.keys() ^ traffic.weights.keys():
        verdict.wrong_profiles[user_id] = "is not erased" if user_id in profiles else "is missing"
    for user_id in profiles.keys() & traffic.weights.keys():
        found = np.array([profiles[user_id].get(item_id, 0) for item_id in COLUMNS])
        tolerance = WEIGHT_TOLERANCE + traffic.leeway.get(user_id, 0)
        if (error := np.abs(found - traffic.weights[user_id]).max()) > tolerance:
            verdict.wrong_profiles[user_id] = f"has a weight that is off by {error:.4f}"
        elif profiles[user_id].keys() != traffic.met[user_id]:
            verdict.wrong_profiles[user_id] = "has met other items"


def _judge_origins(verdict, lists, scenario):
    stored = StoredScenario(scenario, scenarios_from_toml(MAIL).get(scenario, Scenario()))
    for user_id, found in lists.items():
        if found:
            variant = stored.origin(user_id).variant
            has_titles = {"fields" in place for place in found["items"]}
            if (found["scenario"], found["variant"]) != (scenario, variant):
                verdict.wrong_lists[user_id] = f"is of {found['list_id']}"
            elif has_titles - {variant == "titled"}:
                verdict.wrong_lists[user_id] = "has the fields of another variant"


def _judge_items(verdict, records, traffic):
    latest = {record.key(): record.value() for record in records}  # some tests send junk too
    for item_id, attributes in traffic.attributes.items():
        item = json.loads(latest[item_id.encode()])
        if item != ITEMS[COLUMNS[item_id]] | {"attributes": attributes}:
            verdict.wrong_items[item_id] = f"has {item.get('attributes')}, not {attributes}"


def _judge_versions(verdict, records, traffic):
    """Returns each user's last list."""
    last, highest, is_erased, comebacks = {}, {}, {}, Counter()
    for record in records:
        user_id, value = record.key().decode(), record.value()
        version = int(dict(record.headers())["version"])
        last[user_id] = version, value
        if version < highest.get(user_id, 0):
            verdict.stale_lists += 1
        else:
            comebacks[user_id] += is_erased.get(user_id, False) and value is not None
            highest[user_id], is_erased[user_id] = version, value is None

    lists = {}
    for user_id, (version, value) in last.items():
        found = lists[user_id] = value and json.loads(value)
        if version < highest[user_id]:
            verdict.wrong_versions[user_id] = f"ends on {version}, after {highest[user_id]}"
        elif found and found["version"] != version:
            verdict.wrong_versions[user_id] = "has a header that disagrees with the list"
        elif comebacks[user_id] > traffic.fresh_starts[user_id]:
            verdict.wrong_versions[user_id] = "got a list while forgotten"
    return {user_id: found for user_id, found in lists.items() if not user_id.startswith(PROBE)}


def _judge_lists(verdict, lists, profiles, traffic, check_scores):
    oracle = Oracle(ITEMS, alpha=1)  # the weights have already decayed

    def fault_in(user_id):
        if user_id not in lists or user_id not in traffic.last_event_ids:
            return "has a list and no events" if user_id in lists else "has no list"
        found, weights = lists[user_id], traffic.weights.get(user_id)
        if found is None or weights is None:
            return None if found is weights else "is erased, or should be"
        if traffic.is_ordered and found["event_id"] != traffic.last_event_ids[user_id]:
            return f"answers event {found['event_id']}"
        history = [(item_id, weights[COLUMNS[item_id]]) for item_id in traffic.met[user_id]]
        if user_id in traffic.leeway:
            history = list(profiles.get(user_id, {}).items())
        if check_scores:
            return oracle.fault_in(found["items"], history)
        listed = {place["item_id"] for place in found["items"]}
        if len(listed) < 10:
            return "is short"
        return "holds a met item" if listed & traffic.met[user_id] else None

    faults = {user_id: fault_in(user_id) for user_id in lists | traffic.last_event_ids}
    verdict.wrong_lists = {user_id: fault for user_id, fault in faults.items() if fault}
