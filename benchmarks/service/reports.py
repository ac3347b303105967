"""The service's benchmarks as tables, a row printed as each figure is measured."""

from benchmarks.service import latency as latencies
from benchmarks.service import quality
from benchmarks.service import scale as scales
from benchmarks.service import throughput as rates
from benchmarks.service.chart import draw_chart
from benchmarks.service.rig import ROOT, Reading, Servers

SIZES = (10_000, 64_000)
RANKINGS = ("content", "blend")
CHART = ROOT / "docs" / "throughput.svg"


def throughput(servers: Servers) -> None:
    forwarder = rates.forwarder(servers, "events", "recommendations").per_cpu_second
    bars = {}
    _head(
        "Items",
        "Worker",
        "Lists per CPU-second",
        "Cold",
        "Lists per event",
        "× textbook",
        "× forwarder",
    )
    _row("", "Stock Faust, only forwarding", f"{forwarder:,.0f}", "", "", "", 1)
    for size in SIZES:
        textbook = rates.textbook(servers, size).per_cpu_second
        _row(f"{size:,}", "Textbook", f"{textbook:,.0f}", "", 1, 1, f"{textbook / forwarder:.2f}")
        bars[size] = {"Textbook worker": textbook}
        for ranking in RANKINGS:
            cold, warm = rates.palate(servers, size, ranking)
            rate = bars[size][f"Palate, {ranking}"] = warm.per_cpu_second
            figures = f"{rate:,.0f}", f"{cold.per_cpu_second:,.0f}", _lists_per_event(warm)
            ratios = f"{rate / textbook:.1f}", f"{rate / forwarder:.2f}"
            _row(f"{size:,}", f"Palate, `{ranking}`", *figures, *ratios)
    draw_chart(bars, forwarder, CHART)

    forwarded = rates.forwarder(servers, "messages", "tags").per_cpu_second
    tagged = rates.tagging(servers).per_cpu_second
    _head("Worker", "SMS messages per CPU-second", "× forwarder")
    _row("Stock Faust, only forwarding", f"{forwarded:,.0f}", 1)
    _row("Palate, tagging", f"{tagged:,.0f}", f"{tagged / forwarded:.1f}")


def latency(servers: Servers) -> None:
    _head("Items", "Ranking", "Events a second", "Beside", "p50 ms", "p99 ms")
    for size in SIZES:
        for ranking in RANKINGS:
            for rate, busy, found in latencies.at_both_loads(servers, size, ranking):
                beside = "item changes and tagging" if busy else ""
                waits = (f"{wait:.1f}" for wait in found)
                _row(f"{size:,}", f"`{ranking}`", f"{rate:,.0f}", beside, *waits)


def scale(servers: Servers) -> None:
    _head("What", "Measured")
    _row("Redis bytes for a user with 50 events", f"{scales.redis_bytes_per_user(servers):,.0f}")
    _row("Restart to first list, 64,000 items", f"{scales.restart_seconds(servers):.1f} s")
    sizes = " ".join(f"{size:.0f}" for size in scales.backlog_megabytes(servers))
    _row("Memory after each tenth of a backlog of 1,000,000 events", f"{sizes} MB")
    seconds, megabytes = scales.many_labels(servers)
    _row("1,000,000 labels", f"ready in {seconds:.0f} s, {megabytes:,.0f} MB at most")
    for ranking in RANKINGS:
        seconds, megabytes, warm = scales.big_catalog(servers, ranking)
        start = f"ready in {seconds:.0f} s, {megabytes:,.0f} MB at most"
        _row(
            f"1,000,000 items, `{ranking}`",
            f"{start}, {warm.per_cpu_second:,.0f} lists per CPU-second",
        )


def service_quality(servers: Servers) -> None:
    _head("NDCG@10 as a share of the evaluator's", "One worker", "Two workers")
    for name in ("movielens", "deskdrop"):
        evaluated = quality.of_evaluator(name)
        _row(name, *(f"{quality.of_service(servers, name, n) / evaluated:.1%}" for n in (1, 2)))


def _lists_per_event(warm: Reading) -> str:
    return f"{warm.outputs / rates.WARM_EVENTS:.2f}"


def _head(*columns: str) -> None:
    print()
    _row(*columns)
    print("|---" * len(columns) + "|")


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
