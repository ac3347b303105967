"""Publishing a file's rows exactly once, however often the import is interrupted.

A checkpoint pairs a row number with the topic's offsets at that moment. Resuming counts this
import's records past those offsets, and skips as many on each partition.
"""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Callable
from itertools import repeat

from msgspec import Struct

from palate_service.client import Client
from palate_service.client.inputs import Inputs, keyed
from palate_service.files.reader import RecordFile
from palate_service.files.rows import BadRow
from palate_service.importing.revisions import Revision
from palate_service.importing.unsent import UnsentRows
from palate_service.process import in_background, until_first_ends
from palate_service.store.imported_events import ImportedEventsStore
from palate_service.store.imports import Checkpoint, ImportStore
from palate_service.stream.cluster import Topic
from palate_service.stream.reader import read_range
from palate_service.stream.records import header
from palate_service.topics.provisioning import Provisioner

RUN = "import"
CHECKPOINT_SECONDS = 1.0


class Imported(Struct):
    sent: int = 0
    sent_earlier: int = 0
    already_finished: bool = False


class Importer:
    def __init__(self, client: Client, file: RecordFile, on_bad: Callable[[BadRow], None]) -> None:
        self._client, self._file, self._on_bad = client, file, on_bad
        self._store = ImportStore(client.redis, client.settings.prefix, file.fingerprint)
        self._publisher = client.publisher()
        self._outcome = Imported()

    async def run(self, again: bool) -> Imported:
        await Provisioner(self._client.cluster, self._client.topics).run()
        topic = await self._client.inputs.topic(getattr(self._client.topics, self._file.kind))
        async with self._store.exclusively():
            checkpoint = await self._starting_point(topic, again)
            if checkpoint.finished:
                return Imported(already_finished=True)
            topic = topic._replace(partitions=len(checkpoint.ends))
            self._file.id_prefix = checkpoint.run if checkpoint.is_repeat else ""
            await until_first_ends(self._send(topic, checkpoint), self._keep_lease())
        return self._outcome

    async def _starting_point(self, topic: Topic, again: bool) -> Checkpoint:
        last = await self._store.load()
        if last is None or last.topic_id != topic.id or again:
            start = Checkpoint(topic.id, secrets.token_hex(6), 0, await self._ends(topic), again)
        elif last.finished and last.left_out:
            # Reading the file again names its bad rows, or sends those that now pass.
            ends = await self._ends(topic)
            start = Checkpoint(topic.id, last.run, 0, ends, last.is_repeat, retrying=last.left_out)
        else:
            return last
        await self._store.save(start)
        return start

    async def _send(self, topic: Topic, checkpoint: Checkpoint) -> None:
        ahead = await self._sent_since(topic, checkpoint)
        noted = ImportedEventsStore(self._client.redis, self._client.settings.prefix, topic.id)
        revision = Revision(noted, self._file, checkpoint.run)
        if not checkpoint.is_repeat:
            await revision.compare()
        headers = repeat([(RUN, checkpoint.run.encode())])
        rows, saved_at = UnsentRows(self._file, checkpoint, self._on_bad), time.monotonic()
        # On a thread, because sorting a large file would otherwise let the lease lapse.
        while (records := await in_background(rows.next_round)) is not None:
            outgoing = Inputs.partitioned(topic, map(keyed, revision.new(records)), headers)
            for partition, part in outgoing.items():
                skipped = min(ahead[partition], len(part))
                ahead[partition] -= skipped
                del part[:skipped]
            await self._publisher.publish(topic.name, outgoing)
            await revision.note(records)
            self._outcome.sent += sum(map(len, outgoing.values()))
            is_due = time.monotonic() - saved_at > CHECKPOINT_SECONDS
            if is_due and rows.done > checkpoint.rows and not ahead.total():
                checkpoint.rows, checkpoint.left_out = rows.done, rows.left_out.packed()
                checkpoint.ends = await self._ends(topic)
                await self._store.save(checkpoint)
                saved_at = time.monotonic()
        self._outcome.sent_earlier = rows.good - self._outcome.sent
        self._outcome.already_finished = bool(checkpoint.retrying) and not self._outcome.sent
        checkpoint.finished, checkpoint.left_out = True, rows.left_out.packed()
        await self._store.save(checkpoint)
        await revision.finish()

    async def _sent_since(self, topic: Topic, checkpoint: Checkpoint) -> Counter[int]:
        sent: Counter[int] = Counter()
        ends = await self._ends(topic)
        # An item or a label sent twice changes nothing, and compaction would spoil the count.
        if ends != checkpoint.ends and self._file.kind in ("events", "messages"):
            ranges = dict(enumerate(zip(checkpoint.ends, ends, strict=True)))
            async for record in read_range(self._client.cluster, topic.name, ranges):
                sent[record.partition] += header(record, RUN) == checkpoint.run.encode()
        return sent

    async def _ends(self, topic: Topic) -> list[int]:
        return await self._client.cluster.ends(topic)

    async def _keep_lease(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            await self._store.renew()
