"""Each feature through each interface that offers it, at one size and at ten times that."""

from benchmarks.service.features import commands, requests, streams
from benchmarks.service.rig import Servers


def features(servers: Servers) -> None:
    commands.imports(servers)
    commands.offline(servers)
    requests.recommending(servers)
    streams.long_histories(servers)
    streams.tagging(servers)
