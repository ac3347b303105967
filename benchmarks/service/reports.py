"""The service's benchmarks as tables."""

from benchmarks.service import latency as latencies
from benchmarks.service import quality
from benchmarks.service import scale as scales
from benchmarks.service import throughput as rates
from benchmarks.service.chart import draw_chart
from benchmarks.service.rig import ROOT, Reading, Servers
from benchmarks.tables import print_head, print_row

SIZES = (10_000, 64_000)
RANKINGS = ("content", "blend")
CHART = ROOT / "docs" / "throughput.svg"


def throughput(servers: Servers) -> None:
    forwarder = rates.forwarder(servers, "events", "recommendations").per_cpu_second
    bars = {}
    print_head(
        "Draining events.",
        "Items",
        "Worker",
        "Lists per CPU-second",
        "Cold",
        "Lists per event",
        "× textbook",
        "× forwarder",
    )
    print_row("", "Stock Faust, only forwarding", f"{forwarder:,.0f}", "", "", "", 1)
    for size in SIZES:
        textbook = rates.textbook(servers, size).per_cpu_second
        print_row(
            f"{size:,}", "Textbook", f"{textbook:,.0f}", "", 1, 1, f"{textbook / forwarder:.2f}"
        )
        bars[size] = {"Textbook worker": textbook}
        for ranking in RANKINGS:
            cold, warm = rates.palate(servers, size, ranking)
            rate = bars[size][f"Palate, {ranking}"] = warm.per_cpu_second
            figures = f"{rate:,.0f}", f"{cold.per_cpu_second:,.0f}", _lists_per_event(warm)
            ratios = f"{rate / textbook:.1f}", f"{rate / forwarder:.2f}"
            print_row(f"{size:,}", f"Palate, `{ranking}`", *figures, *ratios)
    draw_chart(bars, forwarder, CHART)

    forwarded = rates.forwarder(servers, "messages", "tags").per_cpu_second
    tagged = rates.tagging(servers).per_cpu_second
    print_head("Draining messages.", "Worker", "SMS messages per CPU-second", "× forwarder")
    print_row("Stock Faust, only forwarding", f"{forwarded:,.0f}", 1)
    print_row("Palate, tagging", f"{tagged:,.0f}", f"{tagged / forwarded:.1f}")


def latency(servers: Servers) -> None:
    print_head(
        "From event to list.", "Items", "Ranking", "Events a second", "Beside", "p50 ms", "p99 ms"
    )
    for size in SIZES:
        for ranking in RANKINGS:
            for rate, beside, found in latencies.at_each_load(servers, size, ranking):
                waits = (f"{wait:.1f}" for wait in found)
                print_row(f"{size:,}", f"`{ranking}`", f"{rate:,.0f}", beside, *waits)


def scale(servers: Servers) -> None:
    print_head("Memory and start-up.", "What", "Measured")
    print_row(
        "Redis bytes for a user with 50 events", f"{scales.redis_bytes_per_user(servers):,.0f}"
    )
    print_row("Restart to first list, 64,000 items", f"{scales.restart_seconds(servers):.1f} s")
    sizes = " ".join(f"{size:.0f}" for size in scales.backlog_megabytes(servers))
    print_row("Memory after each tenth of a backlog of 1,000,000 events", f"{sizes} MB")
    seconds, megabytes = scales.many_labels(servers)
    print_row("1,000,000 labels", f"ready in {seconds:.0f} s, {megabytes:,.0f} MB at most")
    columns = "Catalog", "Ranking", "Ready in", "Peak memory", "Lists per CPU-second"
    print_head("Large catalogs.", *columns)
    for name, size, words in scales.BIG_CATALOGS:
        for ranking, seconds, megabytes, warm in scales.big_catalog(servers, size, words):
            figures = f"{seconds:.0f} s", f"{megabytes:,.0f} MB", f"{warm.per_cpu_second:,.0f}"
            print_row(name, f"`{ranking}`", *figures)


def service_quality(servers: Servers) -> None:
    print_head("NDCG@10 as a share of the evaluator's.", "Log", "One worker", "Two workers")
    for name in ("movielens", "deskdrop"):
        evaluated = quality.of_evaluator(name)
        print_row(
            name, *(f"{quality.of_service(servers, name, n) / evaluated:.1%}" for n in (1, 2))
        )
    count = quality.TARGETS_WITH_PAUSES
    served = quality.of_service(servers, "deskdrop", 2, count, quality.PAUSE_SECONDS)
    share = served / quality.of_evaluator("deskdrop", count)
    print_row("deskdrop, with a pause before each target", "", f"{share:.1%}")


def _lists_per_event(warm: Reading) -> str:
    return f"{warm.outputs / rates.WARM_EVENTS:.2f}"
