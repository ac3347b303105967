"""Each feature through each interface that offers it, at one size and at ten times that."""

from functools import partial

from benchmarks.service.features import catalogs, commands, moderation, reports, requests, streams
from benchmarks.service.rig import Servers

PARTS = {
    "offline": commands.offline,
    "recommending": requests.recommending,
    "long_histories": streams.long_histories,
    "tagging": streams.tagging,
    "catalogs": catalogs.catalogs,
    "million_items": partial(catalogs.catalogs, sizes=[1_000_000]),
    "reports": reports.reports,
    "moderation": moderation.moderation,
}


def features(servers: Servers) -> None:
    for part in PARTS.values():
        part(servers)
