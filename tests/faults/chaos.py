"""The long run: seeded traffic through seeded faults, then a verdict on all of it."""

import argparse
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from palate_service.local.kafka import LocalKafka
from palate_service.local.redis import LocalRedis
from tests.faults import faults
from tests.faults.faults import down, frozen, outage
from tests.harness.kafka_servers import kafka_cluster
from tests.harness.redis_servers import redis_cluster
from tests.harness.trial import Trial

EVENTS_PER_USER = 100
MAX_WORKERS = 3
PARTITIONS = 6


class Chaos:
    def __init__(self, trial, kafka, redis, seed):
        self.counts = Counter()
        self.exits, self.recoveries, self.failovers = [], [], []
        self._trial, self._kafka, self._redis = trial, kafka, redis
        self._random = random.Random(seed)
        self._workers = []
        self._faults = {
            "Redis loses everything": lambda: faults.wipe(redis),
            "worker joins": self._join,
            "worker gets SIGTERM": self._terminate,
            "worker is killed": self._kill,
            "worker is killed between commit steps": self._kill_at_a_step,
            "worker is killed amid a rebalance": self._kill_amid_a_rebalance,
            "worker freezes": self._freeze,
            "Kafka restarts": lambda: outage(trial, down(kafka), "Kafka"),
            "Kafka is killed": lambda: outage(trial, down(kafka, signal.SIGKILL), "Kafka"),
            "Kafka hangs": lambda: outage(trial, frozen(kafka), "Kafka"),
            "Redis restarts": lambda: outage(trial, down(redis), "Redis"),
            "Redis hangs": lambda: outage(trial, frozen(redis), "Redis"),
            "Redis is full": lambda: outage(trial, faults.out_of_memory(redis), "is full"),
            "Redis loses its last seconds": self._roll_back,
        }
        if isinstance(kafka, list):
            self._faults |= {
                "a broker restarts": lambda: self._fail_a_broker(down),
                "a broker is killed": lambda: self._fail_a_broker(
                    lambda b: down(b, signal.SIGKILL)
                ),
                "a broker hangs": lambda: self._fail_a_broker(frozen),
                "a Redis primary is killed": lambda: self._fail_a_primary(signal.SIGKILL),
                "a Redis primary hangs": lambda: self._fail_a_primary(signal.SIGSTOP),
            }

    def run(self, least_events, least_faults, events_per_second):
        """Go through every kind of fault in rounds, and return the verdict after each."""
        self._trial.publish_scenario()
        self._workers = self._trial.start_workers(2, command=faults.RIGGED)
        verdicts, traffic = [], self._trial.traffic

        def is_done():
            return traffic.event_count >= least_events and self.counts.total() >= least_faults

        while not is_done():
            # A rebuild would mend any damage unseen, so a round has it first, just after a verdict.
            rebuild, *others = self._faults
            with self._trial.flowing(events_per_second):
                for kind in [rebuild, *self._random.sample(others, len(others))]:
                    if not is_done():
                        self._inflict(kind)
            verdicts.append(self._trial.verdict())
        return verdicts

    def _inflict(self, kind):
        time.sleep(self._random.uniform(0.5, 2))
        started = time.monotonic()
        self._faults[kind]()
        self._trial.wait_for_lists()
        self.counts[kind] += 1
        for worker in self._workers:
            assert worker in self._trial.running, worker.log
        print(
            f"{self.counts.total():3} {kind}: over in {time.monotonic() - started:.1f} s, "
            f"{len(self._workers)} workers, {self._trial.traffic.event_count:,} events",
            flush=True,
        )

    def _join(self):
        if len(self._workers) == MAX_WORKERS:
            self._terminate()
        self._workers.append(self._trial.start_worker(command=faults.RIGGED))

    def _one_of_several(self):
        for _ in range(len(self._workers), self._random.randint(2, MAX_WORKERS)):
            self._join()
        return self._random.choice(self._workers)

    def _terminate(self):
        self._workers.remove(worker := self._one_of_several())
        self.exits.append(faults.terminate(worker))

    def _kill(self, step=None):
        worker = self._one_of_several()
        if step == "amid items":  # one worker patches them all
            worker = faults.kill_first_at(self._trial, step)
        elif step:
            faults.kill_at(self._trial, worker, step)
        self._workers.remove(worker)
        worker.stop(signal.SIGKILL)
        self.recoveries.append(faults.recovery_seconds(self._trial))

    def _kill_at_a_step(self):
        self._kill(self._random.choice(faults.COMMIT_STEPS))

    def _kill_amid_a_rebalance(self):
        """One kill makes the rebalance for a newcomer slow, and a second lands within it."""
        self._workers.remove(first := self._one_of_several())
        self._workers.remove(second := self._random.choice(self._workers))
        first.stop(signal.SIGKILL)
        self._workers.append(self._trial.start_worker(wait=False, command=faults.RIGGED))
        faults.wait_for_a_rebalance(self._trial)
        time.sleep(self._random.uniform(0, 2))
        second.stop(signal.SIGKILL)
        self.recoveries.append(faults.recovery_seconds(self._trial))
        self._workers[-1].wait_until_ready()

    def _freeze(self):
        faults.freeze_worker(self._trial, self._one_of_several())

    def _fail_a_broker(self, fault):
        """Its partitions get other leaders, and then go back to it."""
        self._kafka.wait_until_whole()
        with fault(self._random.choice(self._kafka)):
            self._trial.wait_for_lists()
        self._kafka.wait_until_whole()

    def _fail_a_primary(self, how):
        key = f"{self._trial.settings['prefix']}:users:{self._random.randrange(PARTITIONS)}"
        with self._redis.failed(self._redis.primary_of(key), how):
            self.failovers.append(faults.recovery_seconds(self._trial))

    def _roll_back(self):
        with faults.rolled_back(self._redis):
            time.sleep(2)


def report(trial, chaos, verdicts):
    """Print the figures. Returns whether they are all as promised."""
    slowest_exit, slowest_recovery = max(chaos.exits, default=0), max(chaos.recoveries, default=0)
    crashes = sum(worker.has_crashed for worker in trial.workers)
    figures = {
        "events": trial.traffic.event_count,
        "messages": trial.traffic.message_count,
        "patches": trial.traffic.patch_count,
        "faults": chaos.counts.total(),
        **{f"  {kind}": times for kind, times in sorted(chaos.counts.items())},
        "full comparisons": len(verdicts),
        **{
            name.replace("_", " "): sum(len(getattr(verdict, name)) for verdict in verdicts)
            for name in (
                "wrong_profiles",
                "wrong_lists",
                "wrong_versions",
                "wrong_items",
                "missing_tags",
                "disagreements",
            )
        },
        "stale lists, overwritten": verdicts[-1].stale_lists,
        "workers with a traceback": crashes,
        "slowest SIGTERM exit, s": round(slowest_exit, 1),
        "slowest recovery after a kill, s": round(slowest_recovery, 1),
        "slowest recovery after a Redis failover, s": round(max(chaos.failovers, default=0), 1),
    }
    print("", *(f"{name:44}{figure:>12,}" for name, figure in figures.items()), sep="\n")
    wrong = [verdict for verdict in verdicts if verdict.faults]
    print(*wrong, sep="\n")
    slowest_recovery = max([slowest_recovery, *chaos.failovers])
    in_time = slowest_exit < faults.SIGTERM_SECONDS and slowest_recovery < faults.RECOVERY_SECONDS
    return in_time and not wrong and not crashes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--events", type=int, default=1_000_000, help="at least this many")
    parser.add_argument("--faults", type=int, default=50, help="at least this many")
    parser.add_argument("--ranking", choices=["blend", "content"], default="blend")
    parser.add_argument("--single", action="store_true", help="one broker and one Redis")
    # Recovery includes the backlog, so it is timed at a rate that leaves two cores some room.
    parser.add_argument("--rate", type=int, default=1000, help="events a second")
    options = parser.parse_args()
    if min(options.events, options.faults) < 1:
        parser.error("--events and --faults must be at least 1")
    users = max(1000, options.events // EVENTS_PER_USER)
    settings = {"partitions": PARTITIONS, "ranking": options.ranking}
    replicated_redis = partial(redis_cluster, replicas=True)
    with (
        tempfile.TemporaryDirectory(prefix="palate-chaos-") as folder,
        (LocalKafka if options.single else kafka_cluster)(Path(folder, "kafka")) as kafka,
        (LocalRedis if options.single else replicated_redis)(Path(folder, "redis")) as redis,
        Trial(kafka.url, redis.url, Path(folder), options.seed, users, **settings) as trial,
    ):
        chaos = Chaos(trial, kafka, redis, options.seed)
        is_sound = report(trial, chaos, chaos.run(options.events, options.faults, options.rate))
        trial.shows_logs = not is_sound
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main())
