"""What a worker counts, for Prometheus and the dashboard."""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily

LATENCY_BUCKETS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.events = self._counter("events", "Valid events taken in")
        self.lists = self._counter("lists", "Lists published")
        self.tags = self._counter("tags", "Tags published")
        self.ignored = self._counter("ignored", "Records of a type set to be ignored", "topic")
        self.ignored_fields = self._counter("ignored_fields", "Ill-shaped optional fields", "field")
        self.dead_letters = self._counter("dead_letters", "Records refused", "topic", "reason")
        self.stale_lists = self._counter("stale_lists", "Stale lists found and overwritten")
        self.lost_log_records = self._counter(
            "lost_log_records", "Log records that Redis needed and Kafka no longer had"
        )
        self.requests = self._counter("http_requests", "HTTP requests answered", "route", "status")
        self.lag = Gauge(
            "palate_lag_records",
            "Records waiting on this worker's partitions",
            ["group"],
            registry=self.registry,
        )
        self.tagged = self._counter("tagged", "Tags by their label", "model", "label", "sure")
        self.quality = {
            measure: Gauge(
                f"palate_tag_{measure}",
                f"A label's {measure.replace('_', ' ')} over the last week, on all workers",
                ["model", "label", "sample", "bound"],
                registry=self.registry,
            )
            for measure in ("precision", "sure_precision", "recall")
        }
        self.ready = Gauge("palate_ready", "1 while the worker is ready", registry=self.registry)
        self.sweep_users_left = Gauge(
            "palate_sweep_users_left",
            "Users whose lists this worker has yet to check, and refresh if they are outdated",
            registry=self.registry,
        )
        self.latency = Histogram(
            "palate_event_to_list_seconds",
            "From Kafka's timestamp on the oldest event of a log record to its lists' delivery",
            buckets=LATENCY_BUCKETS,
            registry=self.registry,
        )
        self.filter_lookups: Mapping[str, int] = {}
        """The catalog's own counts, read when metrics are collected."""
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        meaning = "Uses of the cache of which items pass some filters"
        lookups = CounterMetricFamily("palate_filter_cache", meaning, labels=["result"])
        for result, count in self.filter_lookups.items():
            lookups.add_metric([result], count)
        yield lookups

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"palate_{name}", meaning, labels, registry=self.registry)
