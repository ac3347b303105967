"""The state of a deployment, and waiting for it to catch up."""

import asyncio
from collections.abc import Collection

from msgspec import Struct, convert
from msgspec.structs import replace

from palate.inputs.decoding import Limits
from palate.recommend.users.betas import Betas
from palate_service.client import Client
from palate_service.errors import Outage, UserError
from palate_service.settings.schema import Settings
from palate_service.store.workers import NO_WORKER, WorkerReport
from palate_service.stream.agent import Assignment
from palate_service.stream.cluster import Topic
from palate_service.topics import Subscription

POLL_SECONDS = 0.1
ABSENT_SECONDS = 60
VALIDATION_SETTINGS = (
    "event_types",
    "min_rating",
    "max_rating",
    "max_record_bytes",
    "max_id_bytes",
)


class Status(Struct):
    kafka: str
    redis: str
    prefix: str
    caught_up: bool
    waiting_for: list[str]
    warnings: list[str]
    lag: dict[str, int]  # records not yet acknowledged, by consumer group
    users: int
    dead_letters: int
    workers: list[WorkerReport]


async def read_status(client: Client) -> Status:
    """Each reading is taken after those that feed it, so that nothing in flight is missed."""
    topics = client.topics
    ends = {name: await _end_of(client, name) for name in topics.replicated}
    log = await client.cluster.topic(topics.log)
    log_ends = await client.cluster.ends(log)
    workers = await client.workers.running()
    auditors = map(topics.auditor_of, sorted({name for w in workers for name in w.published}))
    lag = {s.group: await _lag(client, s) for s in (*topics.subscriptions, *auditors)}
    waiting = [f"{group} is {records} behind." for group, records in lag.items() if records]
    if not workers:
        waiting.insert(0, NO_WORKER)
    for name in ends:
        if await _end_of(client, name) != ends[name]:
            waiting.append(f"{name} is still being written.")
    ends[topics.training_batches] = await _end_of(client, topics.training_batches)
    # A worker that is not ready explains the rest, so that comes first.
    waiting[:0] = [f"{w.name}: {problem}" for w in workers for problem in w.problems]
    for worker in workers:
        waiting += [f"{worker.name}: {reason}" for reason in _unfinished(worker, ends)]
    if len({worker.blend_started_at for worker in workers} - {None}) > 1:
        waiting.append("Workers are adopting the same blend.")

    if workers and not await _redis_is_current(client, log):
        waiting.append("Redis is catching up with the event log.")
    if workers and not await client.reports.has_counted(await _end_of(client, topics.outcomes)):
        waiting.append("Reports are catching up.")
    if not waiting and await client.cluster.ends(log) != log_ends:  # workers write to it too
        waiting.append("Merges or refreshed lists are on their way.")
    letters = await client.cluster.offset_ranges(await client.cluster.topic(topics.dead_letters))
    return Status(
        kafka=client.settings.servers.kafka_url,
        redis=client.settings.servers.redis_address,
        prefix=client.settings.prefix,
        caught_up=not waiting,
        waiting_for=waiting,
        warnings=sorted({w for worker in workers for w in worker.warnings}) + differences(workers),
        lag=lag,
        users=await client.profiles.count(log.partitions),
        dead_letters=sum(held.end - held.earliest for held in letters),
        workers=workers,
    )


async def wait_until_caught_up(client: Client, timeout: float | None) -> Status:
    """Gives up at the timeout, or when the servers or the workers have been absent for long."""
    clock = asyncio.get_running_loop().time
    started = present_at = clock()
    while True:
        try:
            status = await read_status(client)
        except Outage as outage:
            reason = str(outage)
        else:
            if status.caught_up:
                return status
            reason = status.waiting_for[0]
            if status.workers:
                present_at = clock()
        if clock() - present_at > ABSENT_SECONDS:
            raise UserError(reason)
        if timeout is not None and clock() - started > timeout:
            raise UserError(f"Not caught up after {timeout:g} s. {reason}")
        await asyncio.sleep(POLL_SECONDS)


def differences(workers: list[WorkerReport], names: Collection[str] | None = None) -> list[str]:
    """A sentence for each setting, of all or of those named, on which the workers differ."""
    sentences = []
    for name in dict.fromkeys(name for worker in workers for name in worker.settings):
        values = {w.name: w.settings[name] for w in workers if name in w.settings}
        first = next(iter(values.values()))
        if (names is None or name in names) and any(value != first for value in values.values()):
            each = ", ".join(f"{value!s:.60} on {worker}" for worker, value in values.items())
            sentences.append(f"Workers differ in {name}: {each}.")
    return sentences


async def with_workers_rules(client: Client) -> Settings:
    """The client's settings, but with the running workers' rules for what makes a valid record."""
    settings, workers = client.settings, [w for w in await client.workers.running() if w.settings]
    if differing := differences(workers, VALIDATION_SETTINGS):
        raise UserError(f"{differing[0]} Some might refuse these records, so none were sent.")
    if not workers:
        return settings
    theirs = workers[0].settings
    return replace(settings, betas=convert(theirs, Betas), limits=convert(theirs, Limits))


def _unfinished(worker: WorkerReport, ends: dict[str, int]) -> list[str]:
    reasons = list(worker.unpublished)
    reasons += [f"Reading {name}." for name, at in worker.positions.items() if at < ends[name]]
    if not worker.idf_current:
        reasons.append("Refitting the IDF.")
    if worker.sweep_users_left:
        reasons.append(f"Refreshing lists: {worker.sweep_users_left:,} users are left to check.")
    elif not worker.settled:
        reasons.append("Calibrating models or refreshing lists.")
    return reasons


async def _redis_is_current(client: Client, log: Topic) -> bool:
    from palate_service.store.profiles import decode_checkpoint  # It loads numpy.

    ranges = await client.cluster.offset_ranges(log)
    checkpoints = map(
        decode_checkpoint, (await client.profiles.checkpoints(range(log.partitions))).values()
    )
    return all(
        checkpoint and checkpoint.offset >= held.end
        for checkpoint, held in zip(checkpoints, ranges, strict=True)
    )


async def _end_of(client: Client, name: str) -> int:
    return (await client.cluster.ends(await client.cluster.topic(name)))[0]


async def _lag(client: Client, subscription: Subscription) -> int:
    topic = await client.cluster.topic(subscription.topic)
    ranges = await client.cluster.offset_ranges(topic)
    commits = await client.cluster.commits(subscription.group, topic)
    assignment = Assignment(topic, dict(enumerate(ranges)), commits)
    return sum(ranges[number].end - at for number, at in assignment.resume_offsets().items())
