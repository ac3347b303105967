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
from collections.abc import Callable, Iterable
from itertools import islice, repeat

from msgspec import Struct

from palate.records import InputRecord
from palate_service.client import Client
from palate_service.client.inputs import Inputs, keyed
from palate_service.files.reader import RecordFile
from palate_service.files.rows import BadRow, Row
from palate_service.importing.catalog import CatalogChanges
from palate_service.importing.revisions import Revision
from palate_service.process import in_background, until_first_ends
from palate_service.store.imports import Checkpoint, ImportedEventsStore, ImportStore
from palate_service.stream.cluster import Topic
from palate_service.stream.reader import read_range
from palate_service.stream.records import header
from palate_service.topics.provisioning import Provisioner

RUN_HEADER = "import"
CHECKPOINT_SECONDS = 1.0
BATCH_ROWS = 2000  # small, so that no partition's events run far ahead of another's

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
        last, changes = await self._store.load(), self._changes
        last = last if last and last.topic_id == topic.id and not again else None
        if self._file.kind == "items" and (last or changes.sync or changes.model):
            await changes.compare(self._client, again)
            await self._publisher.publish(topic.name, {0: changes.hiding})
            self._outcome.hidden = len(changes.hiding)
        ends = await self._cluster.ends(topic)
        if last is None or self._file.kind == "items":
            checkpoint = Checkpoint(topic.id, secrets.token_hex(6), 0, ends, again)
        elif last.finished and last.left_out:
            # Reading the file again names its bad rows, or sends those that now pass.
            checkpoint = Checkpoint(
                topic.id, last.run, 0, ends, last.is_repeat, retrying=last.left_out
            )
        else:
            checkpoint = last
        self._outcome.import_id = checkpoint.run if self._file.kind == "labels" else None
        if not checkpoint.finished:
            await self._store.save(checkpoint)
            await self._send(topic._replace(partitions=len(checkpoint.ends)), checkpoint)
        is_known = changes.unchanged or (last and last.finished)
        self._outcome.already_finished = bool(is_known) and not (
            self._outcome.sent or changes.hiding
        )

    async def _send(self, topic: Topic, checkpoint: Checkpoint) -> None:
        self._file.id_prefix = checkpoint.run if checkpoint.is_repeat else ""
        ahead, client = await self._sent_since(topic, checkpoint), self._client
        sent_events = ImportedEventsStore(client.redis, client.settings.prefix, topic.id)
        revision = Revision(sent_events, self._file, checkpoint.run)
        if not checkpoint.is_repeat:
            await revision.compare()
        headers = repeat([(RUN_HEADER, checkpoint.run.encode()), *self._changes.headers])
        rows, saved_at = UnsentRows(self._file, checkpoint, self._on_bad), time.monotonic()
        # On a thread, because sorting a large file would otherwise let the lease lapse.
        while (records := await in_background(rows.next_batch)) is not None:
            new = await self._changes.new(revision.new(records))
            for label in new if self._outcome.import_id else ():
                label.import_id = label.import_id or self._outcome.import_id
            outgoing = Inputs.partitioned(topic, map(keyed, new), headers)
            for partition, part in outgoing.items():
                skipped = min(ahead[partition], len(part))
                ahead[partition] -= skipped
                del part[:skipped]
            await self._publisher.publish(topic.name, outgoing)
            await revision.remember(records)
            self._outcome.sent += sum(map(len, outgoing.values()))
            is_due = time.monotonic() - saved_at > CHECKPOINT_SECONDS
            if is_due and rows.done > checkpoint.rows and not ahead.total():
                checkpoint.rows, checkpoint.left_out = rows.done, rows.left_out.packed()
                checkpoint.ends = await self._cluster.ends(topic)
                await self._store.save(checkpoint)
                saved_at = time.monotonic()
        self._outcome.sent_earlier = rows.good - self._outcome.sent
        checkpoint.finished, checkpoint.left_out = True, rows.left_out.packed()
        await self._store.save(checkpoint)
        await revision.finish()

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


class UnsentRows:
    """Every bad row is named, but it is left out only if no earlier run has dealt with it."""

    def __init__(self, file: RecordFile, checkpoint: Checkpoint, on_bad: OnBad) -> None:
        self.done = self.good = 0
        self.left_out = LineSet(checkpoint.left_out)
        self._rows, self._on_bad = iter(file), on_bad
        self._done_earlier, self._retrying = checkpoint.rows, LineSet(checkpoint.retrying)

    def next_batch(self) -> list[InputRecord] | None:
        """The records to send among the next rows, or None at the end of the file."""
        rows = list(islice(self._rows, BATCH_ROWS))
        unsent = rows[max(0, self._done_earlier - self.done) :]
        unsent = [row for row in unsent if row.line in self._retrying] if self._retrying else unsent
        self.done += len(rows)
        self.good += len(rows)
        for bad in [row for row in rows if isinstance(row, BadRow)]:
            self.good -= 1
            self._on_bad(bad)
        self.left_out.update(row.line for row in unsent if isinstance(row, BadRow))
        return [row.record for row in unsent if isinstance(row, Row)] if rows else None


class LineSet:
    """Line numbers at a bit each, small enough to keep for good even if every row is bad."""

    def __init__(self, packed: bytes) -> None:
        self._bits = bytearray(packed and zlib.decompress(packed))

    def __bool__(self) -> bool:
        return bool(self._bits)

    def __contains__(self, line: int) -> bool:
        byte, bit = divmod(line, 8)
        return byte < len(self._bits) and bool(self._bits[byte] >> bit & 1)

    def update(self, lines: Iterable[int]) -> None:
        for byte, bit in (divmod(line, 8) for line in lines):
            self._bits += bytes(max(0, byte + 1 - len(self._bits)))
            self._bits[byte] |= 1 << bit

    def packed(self) -> bytes:
        """Empty if there are no lines."""
        return zlib.compress(self._bits, 1) if self else b""
