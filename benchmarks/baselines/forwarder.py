"""A stock Faust agent that only forwards each record: `forwarder.py SOURCE TARGET`."""

import sys

import faust

from benchmarks.baselines.stock_app import run


def add_agents(app: faust.App) -> None:
    source, target = (app.topic(name) for name in sys.argv[1:3])

    @app.agent(source)
    async def forward(stream: faust.Stream[bytes]) -> None:
        async for key, value in stream.items():
            await target.send(key=key, value=value)


if __name__ == "__main__":
    run(add_agents)
