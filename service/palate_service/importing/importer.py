"""Publishing a file's rows exactly once, however often the import is interrupted.

A checkpoint pairs a row number with the topic's offsets at that moment. Resuming counts this
import's records past those offsets, and skips as many on each partition. Items are compared
with the catalog instead, since another file may have changed them in between.
"""

import asyncio
import secrets
import time
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any, Self

from msgspec import Struct

from palate_service.client import Client
from palate_service.client.inputs import Inputs, keyed
from palate_service.files.reader import RecordFile
from palate_service.files.rows import BadRow, Row, batched
from palate_service.importing.catalog import CatalogChanges
from palate_service.importing.revisions import BATCH_ROWS, Revision
from palate_service.process import in_background, until_first_ends
from palate_service.store.imports import Checkpoint, ImportStore
from palate_service.stream.cluster import Topic
from palate_service.stream.reader import read_range
from palate_service.stream.records import Headers, header
from palate_service.topics.provisioning import Provisioner

RUN_HEADER = "import"
CHECKPOINT_SECONDS = 1.0

OnBad = Callable[[BadRow], None]


class Imported(Struct):
    sent: int = 0
    sent_earlier: int = 0
    already_finished: bool = False
    hidden: int = 0
    import_id: str | None = None  # on its labels


class Importer:
    def __init__(
        self, client: Client, file: RecordFile, on_bad: OnBad, changes: CatalogChanges
    ) -> None:
        self._client, self._file, self._on_bad, self._changes = client, file, on_bad, changes
        self._store = ImportStore(client.redis, client.settings.prefix, file.fingerprint)
        self._cluster, self._publisher = client.cluster, client.publisher()
        self._outcome = Imported()

    async def run(self, again: bool) -> Imported:
        await Provisioner(self._cluster, self._client.topics).run()
        topic = await self._client.inputs.topic(getattr(self._client.topics, self._file.kind))
        async with self._store.exclusively():
            await until_first_ends(self._import(topic, again), self._keep_lease())
        return self._outcome

    async def _import(self, topic: Topic, again: bool) -> None:
        last, changes, outcome = await self._store.load(), self._changes, self._outcome
        last = last if last and last.topic_id == topic.id and not again else None
        if self._file.kind == "items" and (last or changes.sync or changes.model):
            await changes.compare(self._client, again)
            await self._publisher.publish(topic.name, {0: changes.hiding})
            outcome.hidden = len(changes.hiding)
        ends = await self._cluster.ends(topic)
        if last is None or self._file.kind == "items":
            checkpoint = Checkpoint(topic.id, secrets.token_hex(6), 0, ends, again)
        elif last.finished and last.left_out:
            # Reading the file again names its bad rows, or sends those that now pass.
            checkpoint = Checkpoint(topic.id, last.run, 0, ends, last.is_repeat)
            checkpoint.retrying = last.left_out
        else:
            checkpoint = last
        outcome.import_id = checkpoint.run if self._file.kind == "labels" else None
        if not checkpoint.finished:
            await self._store.save(checkpoint)
            await self._send(topic._replace(partitions=len(checkpoint.ends)), checkpoint)
        is_known = bool(changes.unchanged or (last and last.finished))
        outcome.already_finished = is_known and not (outcome.sent or outcome.hidden)

    async def _send(self, topic: Topic, checkpoint: Checkpoint) -> None:
        file, outcome = self._file, self._outcome
        file.id_prefix = checkpoint.run if checkpoint.is_repeat else ""
        ahead, saved_at = await self._sent_since(topic, checkpoint), time.monotonic()
        revision = Revision(self._client, topic.id, file, checkpoint.run)
        if file.kind == "events" and not checkpoint.is_repeat:
            await revision.compare(self._changes.force)
        headers = [(RUN_HEADER, checkpoint.run.encode()), *self._changes.headers]
        left_out, retrying = LineSet.of(checkpoint.left_out), LineSet.of(checkpoint.retrying)
        batches, done, bad = batched(file, BATCH_ROWS), 0, 0
        # On a thread, because sorting a large file would otherwise let the lease lapse.
        while rows := await in_background(lambda: next(batches, [])):
            unsent = rows[max(0, checkpoint.rows - done) :]
            unsent = [row for row in unsent if retrying.has(row.line)] if retrying else unsent
            # Every bad row is named, but it is left out only if no earlier run has dealt with it.
            for row in [row for row in rows if isinstance(row, BadRow)]:
                self._on_bad(row)
                bad += 1
            left_out.add([row.line for row in unsent if isinstance(row, BadRow)])
            records = [row.record for row in unsent if isinstance(row, Row)]
            await self._publish(
                topic, await self._changes.new(revision.new(records)), headers, ahead
            )
            await revision.remember(records)
            done += len(rows)
            is_due = time.monotonic() - saved_at > CHECKPOINT_SECONDS
            if is_due and done > checkpoint.rows and not ahead.total():
                checkpoint.rows, checkpoint.left_out = done, left_out.packed()
                checkpoint.ends = await self._cluster.ends(topic)
                await self._store.save(checkpoint)
                saved_at = time.monotonic()
        outcome.sent_earlier = done - bad - outcome.sent
        checkpoint.finished, checkpoint.left_out = True, left_out.packed()
        await self._store.save(checkpoint)
        await revision.finish()

    async def _publish(
        self, topic: Topic, records: Sequence[Any], headers: Headers, ahead: Counter[int]
    ) -> None:
        """`ahead` counts the records that each partition already has, which are skipped."""
        for label in records if self._outcome.import_id else ():
            label.import_id = label.import_id or self._outcome.import_id
        outgoing = Inputs.partitioned(topic, map(keyed, records), repeat(headers))
        for partition, part in outgoing.items():
            ahead[partition] -= (skipped := min(ahead[partition], len(part)))
            del part[:skipped]
        await self._publisher.publish(topic.name, outgoing)
        self._outcome.sent += sum(map(len, outgoing.values()))

    async def _sent_since(self, topic: Topic, checkpoint: Checkpoint) -> Counter[int]:
        sent: Counter[int] = Counter()
        ends = await self._cluster.ends(topic)
        # An item or a label sent twice changes nothing, and compaction would spoil the count.
        if ends != checkpoint.ends and self._file.kind in ("events", "messages"):
            ranges = dict(enumerate(zip(checkpoint.ends, ends, strict=True)))
            async for record in read_range(self._cluster, topic.name, ranges):
                sent[record.partition] += header(record, RUN_HEADER) == checkpoint.run.encode()
        return sent

    async def _keep_lease(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            await self._store.renew()


class LineSet(bytearray):
    """Line numbers at a bit each, small enough to keep for good even if every row is bad."""

    @classmethod
    def of(cls, packed: bytes) -> Self:
        return cls(packed and zlib.decompress(packed))

    def has(self, line: int) -> bool:
        return line // 8 < len(self) and bool(self[line // 8] >> line % 8 & 1)

    def add(self, lines: list[int]) -> None:
        for line in lines:
            self.extend(bytes(max(0, line // 8 + 1 - len(self))))
            self[line // 8] |= 1 << line % 8

    def packed(self) -> bytes:
        return zlib.compress(self, 1) if self else b""
