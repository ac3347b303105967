"""`palate demo`: a reader's list changing and messages being tagged, or a live dashboard."""

import time
from importlib.resources import files

import msgspec
from aiohttp import ClientSession

from palate.recommend.lists.scenarios import DEFAULT_SCENARIO, Scenario
from palate.records import Event, Item, Label, Message, Recommendations, Tag
from palate.times import DAY_SECONDS
from palate_service.cli.commands.experiments import against_popular
from palate_service.cli.commands.queries import describe_tag, reason_for
from palate_service.cli.common import print_table
from palate_service.client import Client
from palate_service.client.inputs import keyed
from palate_service.client.scenarios import read_scenarios
from palate_service.client.status import wait_until_caught_up
from palate_service.demo.deployment import run_with_worker, send_and_receive
from palate_service.demo.readers import Readers
from palate_service.demo.traffic import Traffic

STARTING = "Starting Redis, an in-memory Kafka cluster and a worker."
READERS, PAST_DAYS, PAST_VISITS = 5000, 14, 3000
READER = "reader"
STEPS = [
    ("reads", "read", "dracula", None),
    ("gives five stars to", "rate", "treasure-island", 5),
    ("deletes", "delete", "kidnapped", None),
    ("gives five stars to", "rate", "study-in-scarlet", 5),
]
MESSAGES = [
    "Congratulations, you have won a free holiday! Claim your prize now",
    "Running ten minutes late, can you put the kettle on?",
    "URGENT: your account is locked, verify your details at example.com/verify",
    "Are we still on for dinner tomorrow?",
]
DOUBTFUL = [  # for the review queue
    "Free tonight? I won two tickets, call me",
    "Your parcel is waiting, can you pick it up tomorrow?",
    "Please send me your account details for dinner",
    "Reminder: your appointment is on Monday, reply to confirm",
    "Half price at the bakery today, shall I get you one?",
    "Urgent, ring mum now",
]


def run_demo() -> None:
    print(STARTING, flush=True)
    run_with_worker(_show_pipeline, top_k=5)
    print("\nTo do this with your own data on Apache Kafka, run `palate up`.")


def serve_demo(http_port: int) -> None:
    print(STARTING, flush=True)
    run_with_worker(_serve, http_port=http_port, review=True)


async def _serve(client: Client) -> None:
    scenarios, started_at = await read_scenarios(client), time.time() - PAST_DAYS * DAY_SECONDS
    wanted = {DEFAULT_SCENARIO: against_popular(Scenario(), 0.5)}
    await client.inputs.send(client.topics.scenarios, scenarios.changes(wanted, started_at).items())
    books = await _load_sample(client)
    doubtful = [keyed(Message(f"doubtful-{n}", text)) for n, text in enumerate(DOUBTFUL)]
    await client.inputs.send(client.topics.messages, doubtful)
    [worker] = await client.workers.running()
    async with ClientSession(worker.url) as session:
        traffic = Traffic(session, Readers(books, READERS))
        print(f"Simulating {PAST_DAYS} days of Palate against the most popular books.", flush=True)
        await traffic.catch_up(PAST_DAYS, PAST_VISITS)
        print(f"Dashboard at {worker.url}")
        print("Simulated readers keep coming. Ctrl-C stops, and nothing is kept.", flush=True)
        await traffic.run()


async def _show_pipeline(client: Client) -> None:
    books = await _load_sample(client)
    await _show_lists(client, {book.item_id: book.title for book in books})
    await _show_tags(client)


async def _load_sample(client: Client) -> list[Item]:
    sample = files("palate_service.demo") / "sample"
    books = msgspec.json.Decoder(Item).decode_lines((sample / "books.jsonl").read_bytes())
    labels = msgspec.json.Decoder(Label).decode_lines((sample / "labels.jsonl").read_bytes())
    await client.inputs.send(client.topics.items, map(keyed, books))
    await client.inputs.send(client.topics.labels, map(keyed, labels))
    await wait_until_caught_up(client, timeout=None)
    print(f"The worker has read {len(books)} books and {len(labels)} labelled messages.")
    return books


async def _show_lists(client: Client, titles: dict[str, str | None]) -> None:
    for verb, kind, item_id, rating in STEPS:
        event = Event(READER, kind, item_id, rating)
        [answer] = await send_and_receive(
            client, client.topics.events, [event], client.topics.recommendations
        )
        rows = []
        for item in msgspec.json.decode(answer, type=Recommendations).items:
            because = msgspec.to_builtins(item.because)
            why = reason_for({"because": because | {"title": titles.get(because.get("item_id"))}})
            rows.append((titles[item.item_id], f"{item.score:.3f}", why))
        print()
        print_table(["Recommended", "Score", "Why"], rows, f"The reader {verb} {titles[item_id]}")


async def _show_tags(client: Client) -> None:
    messages = [Message(str(number), text) for number, text in enumerate(MESSAGES)]
    answers = await send_and_receive(client, client.topics.messages, messages, client.topics.tags)
    tags = [msgspec.json.decode(answer, type=Tag) for answer in answers]
    print("\nMessages are tagged")
    for tag in sorted(tags, key=lambda tag: tag.message_id):
        print(f"{MESSAGES[int(tag.message_id)]}\n  -> {describe_tag(msgspec.to_builtins(tag))}")
