"""Freezing the servers and workers that a test has started."""

from contextlib import contextmanager

import psutil


def nodes(server):
    """Every process of a cluster, or the one of a single server."""
    return server if isinstance(server, list) else [server]


@contextmanager
def frozen(server):
    processes = [psutil.Process(node.pid) for node in nodes(server)]
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()
