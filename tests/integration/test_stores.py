"""The stores on every kind of Redis."""

import asyncio
import random
import uuid

import pytest
from redis import Redis

from palate.recommend.profile import Profile
from palate.recommend.users.applying import Users
from palate.recommend.users.betas import Betas
from palate.recommend.users.events import weigh
from palate.recommend.users.markers import ErasureMarker
from palate.recommend.users.user import Listed, User
from palate.records import Event
from palate_service.errors import Outage, UserError
from palate_service.local.redis import LocalRedis
from palate_service.local.server import LOOPBACK
from palate_service.settings.schema import Servers
from palate_service.store import profiles
from palate_service.store.connection import RedisConnection
from palate_service.store.profiles import (
    FORMAT,
    Checkpoint,
    Conflict,
    ProfileStore,
    encode_checkpoint,
)
from palate_service.store.snapshots import PIECE_BYTES, Progress, Snapshot, SnapshotStore
from palate_service.store.workers import WorkerRegistry, WorkerReport
from tests.harness.redis_servers import FLAVOURS, full, redis_cluster, redis_flavour

ANN, BOB = User(Profile(b"ann's"), 1), User(Profile(b"bob's"), 2)


@pytest.fixture(scope="module", params=[*FLAVOURS, "cluster"])
def urls(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("redis")
    if request.param == "cluster":
        with redis_cluster(folder) as nodes:
            yield [node.url for node in nodes]
    else:
        with redis_flavour(request.param, folder) as server:
            yield [server.url]


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def connection(urls, run):
    connection = RedisConnection(Servers(redis_url=urls[0]))
    yield connection
    run(connection.close())


@pytest.fixture
def store(connection):
    return ProfileStore(connection, uuid.uuid4().hex)


def checkpoint(offset, **more):
    return encode_checkpoint(Checkpoint("log", 1, offset, **more))


def change(expected, checkpoint, users, markers=None):
    return profiles.Change(expected, checkpoint, users, markers or {})


def test_markers_are_no_users_and_are_dropped_by_age(store, run):
    async def scanned():
        return [user_id async for page in store.scan(0) for user_id in page]

    old, new = (ErasureMarker(at, at, {7: 8}, b"", (0, 0)) for at in (100, 200))
    run(
        store.save(
            {0: change(b"", checkpoint(1), {"ann": None, "bob": BOB}, {"ann": old, "bob": old})}
        )
    )
    run(store.save({0: change(checkpoint(1), checkpoint(2), {}, {"bob": new})}))
    loaded = run(store.load({0: (checkpoint(2), ["ann", "bob", "eve"])}))[0]
    assert loaded == ({"ann": None, "bob": BOB, "eve": None}, {"ann": old, "bob": new})
    assert (run(store.count(1)), run(scanned())) == (1, ["bob"])
    run(store.drop_markers(0, before=150))
    assert run(store.markers(["ann", "bob"], 1)) == {"bob": new}
    assert run(store.count(1)) == 1


def test_a_user_of_fifty_events_fits_the_allocator_class_below_1500_bytes():
    users, draw, time = Users(), random.Random(0), 1_800_000_000_000
    for offset in range(50):
        time += draw.randrange(10**8)
        event = Event("ann", draw.choice(["read", "delete"]), str(offset))
        users.apply(weigh(event, Betas(), 0, offset, time), 1, 0.9, time)
    ann = users.users["ann"]
    ann.listed = {"default": Listed(draw.randbytes(80), 1, time / 1000, 10_000)}
    stored = profiles.encode_user(ann)
    assert len(stored) < 1270
    assert profiles.decode_user(stored) == ann


def test_every_server_rewrites_its_file(connection, run, urls):
    def rewrites():
        return [Redis.from_url(url).info("persistence")["aof_rewrites"] for url in urls]

    before = rewrites()
    assert run(connection.rewrite_files())
    assert rewrites() == [count + 1 for count in before]


def test_users_are_saved_and_erased_with_their_checkpoint(store, run):
    run(store.save({p: change(b"", checkpoint(1), {"ann": ANN, "bob": BOB}) for p in range(12)}))
    run(store.save({0: change(checkpoint(1), checkpoint(2), {"ann": None})}))
    assert run(store.checkpoints([0, 1, 12])) == {0: checkpoint(2), 1: checkpoint(1), 12: b""}
    assert run(store.load({0: (checkpoint(2), ["ann", "bob"])}))[0].users == {
        "ann": None,
        "bob": BOB,
    }
    assert run(store.count(12)) == 23


def test_a_writer_with_an_old_checkpoint_can_neither_read_nor_write(store, run):
    run(store.save({0: change(b"", checkpoint(1), {"ann": ANN})}))
    for old in (b"", checkpoint(0)):
        with pytest.raises(Conflict):
            run(store.save({0: change(old, checkpoint(2), {"ann": None, "bob": BOB})}))
        with pytest.raises(Conflict):
            run(store.load({0: (old, ["ann"])}))
    assert run(store.load({0: (checkpoint(1), ["ann", "bob"])}))[0].users == {
        "ann": ANN,
        "bob": None,
    }


def test_of_many_racing_writers_exactly_one_wins(store, run):
    async def race():
        assert await store.checkpoints([0]) == {0: b""}
        saves = [store.save({0: change(b"", checkpoint(n), {f"u{n}": ANN})}) for n in range(300)]
        return await asyncio.gather(*saves, return_exceptions=True)

    outcomes = run(race())
    winner = outcomes.index(None)
    assert sum(isinstance(outcome, Conflict) for outcome in outcomes) == 299
    assert run(store.checkpoints([0])) == {0: checkpoint(winner)}
    assert run(store.count(1)) == 1


def test_a_batch_past_luas_stack_is_saved_whole(store, run):
    async def scanned():
        return {user_id: user async for page in store.scan(0) for user_id, user in page.items()}

    users = {f"user {n} \N{SNOWMAN}": User(Profile(), n) for n in range(20_001)}
    run(store.save({0: change(b"", checkpoint(1), users)}))
    assert run(scanned()) == users


def test_a_full_server_refuses_a_save_whole(store, run, urls):
    run(store.save({0: change(b"", checkpoint(1), {"ann": ANN})}))
    with full(*urls), pytest.raises(Outage, match="is full"):
        run(store.save({0: change(checkpoint(1), checkpoint(2), {"ann": None, "bob": BOB})}))
    assert run(store.load({0: (checkpoint(1), ["ann", "bob"])}))[0].users == {
        "ann": ANN,
        "bob": None,
    }


def test_a_partition_answers_no_reads_until_it_is_healed(store, run):
    (answer,) = run(store.users(["ann"], 1))
    assert isinstance(answer, Outage)
    assert "catching up" in str(answer)
    run(store.save({0: change(b"", checkpoint(4, heal_until=5), {"ann": ANN})}))
    assert isinstance(run(store.users(["ann"], 1))[0], Outage)
    run(store.save({0: change(checkpoint(4, heal_until=5), checkpoint(5, heal_until=5), {})}))
    assert run(store.users(["ann"], 1)) == [ANN]


def test_a_newer_format_is_refused(store, run):
    run(store.save({0: change(b"", b'{"format": %d, "offset": []}' % (FORMAT + 1), {})}))
    with pytest.raises(UserError, match="Upgrade Palate"):
        run(store.users(["ann"], 1))


def test_workers_are_listed_until_they_deregister(connection, run):
    registry = WorkerRegistry(connection, uuid.uuid4().hex)
    report = WorkerReport("one", "", [], {}, 0, True, {}, True)
    run(registry.announce(report))
    assert run(registry.running()) == [report]
    run(registry.deregister("one"))
    assert run(registry.running()) == []


def test_after_a_failover_the_same_address_reaches_the_new_primary(tmp_path):
    async def relay(reader, writer):
        """One address for whichever server is primary when a client connects."""
        server_reader, server_writer = await asyncio.open_connection(LOOPBACK, primary[0].port)
        await asyncio.gather(copy(reader, server_writer), copy(server_reader, writer))

    async def copy(reader, writer):
        while data := await reader.read(65_536):
            writer.write(data)
        writer.close()

    async def fail_over():
        address = await asyncio.start_server(relay, LOOPBACK)
        url = f"redis://{LOOPBACK}:{address.sockets[0].getsockname()[1]}/0"
        async with address, RedisConnection(Servers(redis_url=url)) as connection:
            store, first = ProfileStore(connection, "p"), change(b"", checkpoint(1), {})
            await store.save({0: first})
            primary[0] = new
            Redis.from_url(old.url).replicaof(LOOPBACK, new.port)
            with pytest.raises(Outage, match="refused"):
                await store.save({1: first})
            await store.save({1: first})

    with LocalRedis(tmp_path / "old") as old, LocalRedis(tmp_path / "new") as new:
        primary = [old]
        asyncio.run(fail_over())
        assert Redis.from_url(new.url).keys() == [b"p:users:1"]


def test_a_snapshot_that_does_not_fit_leaves_nothing_behind(tmp_path, run):
    with LocalRedis(tmp_path, options=["--maxmemory", "4mb"]) as server:
        connection = RedisConnection(Servers(redis_url=server.url))
        snapshot = Snapshot(Progress("lessons", 0, {}), bytes(8 << 20))
        with pytest.raises(Outage, match="is full"):
            run(SnapshotStore(connection, "p").replace(None, snapshot))
        assert run(connection.run("DBSIZE")) == 0
        run(connection.close())


def test_a_snapshot_is_replaced_whole_or_not_at_all(connection, run, urls):
    prefix = uuid.uuid4().hex
    snapshots = SnapshotStore(connection, prefix)
    old, new = (
        Snapshot(
            Progress("lessons", n, {"log 0": n}), random.Random(n).randbytes(3 * PIECE_BYTES + n)
        )
        for n in (0, 1)
    )
    assert run(snapshots.load()) is None
    run(snapshots.replace(None, old))
    with pytest.raises(TimeoutError):
        run(asyncio.wait_for(snapshots.replace(old.progress, new, pause_seconds=60), 0.2))
    assert run(snapshots.load()) == old
    assert not any(
        Redis.from_url(url).keys(f"{prefix}:{{blend}}:*") for url in urls
    )  # no draft is left
    assert run(snapshots.replace(old.progress, new))
    assert not run(snapshots.replace(old.progress, old))  # another worker was quicker
    assert run(snapshots.load()) == new
    assert run(connection.run("TTL", f"{prefix}:{{blend}}")) == -1
