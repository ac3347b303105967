"""What an agent is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from palate_service.stream.cluster import Commit, OffsetRange, Topic
from palate_service.stream.records import Incoming


class Assignment(NamedTuple):
    """The partitions that a worker has just been given."""

    topic: Topic
    ranges: dict[int, OffsetRange]
    commits: dict[int, Commit]  # of all the topic's partitions, as `Cluster.commits` gives them

    def commit(self, partition: int) -> Commit | None:
        """The last owner's commit, unless that was on an earlier topic of this name."""
        commit = self.commits.get(partition)
        return commit if commit and commit.is_on(self.topic) else None

    def resume_offsets(self) -> dict[int, int]:
        """Where the last owner stopped on each partition, or else its beginning."""
        return {
            number: min(max((self.commit(number) or Commit(0)).offset, earliest), end)
            for number, (earliest, end) in self.ranges.items()
        }


class Batch(NamedTuple):
    """One fetch. A quiet topic gives an empty batch now and then."""

    topic: Topic
    records: dict[int, list[Incoming]]
    positions: dict[int, int]  # the next offset to be read, on every partition of the assignment

    def all_records(self) -> Iterator[Incoming]:
        for records in self.records.values():
            yield from records


class FetchOptions(NamedTuple):
    partition_bytes: int = 256 << 10
    batch_bytes: int = 50 << 20
    min_bytes: int = 1
    wait_ms: int = 200
    topic_check_seconds: float = 1.0
    # A batch costs a millisecond however small, so under a steady trickle a few larger are better.
    min_interval_seconds: float = 0.0
    backlog_bytes: int = 0  # while more is waiting, fetches are joined into a batch of this size


# For work that nobody is waiting on: a few large fetches cost less than many small ones.
BACKGROUND = FetchOptions(partition_bytes=1 << 20, min_bytes=4 << 20, wait_ms=300)


class Agent(ABC):
    """Processes every record of its topic at least once, sharing the partitions with its group.

    If `take_over` or `process` raises `Outage`, it takes over afresh from the last commit.
    """

    group: str
    topic: str
    fetch_options = FetchOptions()

    async def take_over(self, assignment: Assignment) -> dict[int, int]:
        """Prepare for these partitions, and say at which offset to read each."""
        return assignment.resume_offsets()

    @abstractmethod
    async def process(self, batch: Batch) -> None: ...

    async def before_commit(self) -> None:  # noqa: B027
        """Deliver any output that `process` has held back."""

    def commit_for(self, partition: int, position: int) -> Commit:
        """What to commit, now that everything below this position has been processed."""
        return Commit(position)
