import asyncio

from palate_service.errors import Outage
from palate_service.web.backend import SendBatcher
from palate_service.web.batching import Batcher


def outcomes_and_sends(failing_send=None):
    """One request is under way when two more arrive, and a fourth comes after them."""
    sends = []

    async def send(topic, records):
        sends.append(records)
        await asyncio.sleep(0.01)
        if len(sends) == failing_send:
            raise Outage("down")

    async def requests():
        batcher = SendBatcher(send)
        first = asyncio.create_task(batcher.send("topic", ["a"]))
        while not sends:
            await asyncio.sleep(0)
        later = batcher.send("topic", ["b", "c"]), batcher.send("topic", ["d"])
        outcomes = await asyncio.gather(first, *later, return_exceptions=True)
        return [*outcomes, await batcher.send("topic", ["e"])]

    return asyncio.run(requests()), sends


def test_records_that_wait_together_go_together_in_order():
    assert outcomes_and_sends() == ([None] * 4, [["a"], ["b", "c", "d"], ["e"]])


def test_a_failed_send_fails_its_own_requests_only_and_is_not_repeated():
    outcomes, sends = outcomes_and_sends(failing_send=2)
    assert [isinstance(outcome, Outage) for outcome in outcomes] == [False, True, True, False]
    assert sends[-1] == ["e"]


def test_an_error_that_is_one_calls_own_fails_no_other():
    async def halve(numbers):
        return [ValueError(n) if n % 2 else n // 2 for n in numbers]

    async def calls():
        return await asyncio.gather(*map(Batcher(halve), [2, 3, 4]), return_exceptions=True)

    assert list(map(repr, asyncio.run(calls()))) == ["1", "ValueError(3)", "2"]


def test_a_caller_that_gives_up_harms_no_other():
    async def same(numbers):
        await asyncio.sleep(0)
        return numbers

    async def calls():
        first, second = map(Batcher(same), [1, 2])
        first.cancel()
        return await second

    assert asyncio.run(calls()) == 2


def test_busy_clients_that_start_apart_come_to_share_their_batches():
    sizes = []

    async def turns(count):
        for _ in range(count):
            await asyncio.sleep(0)

    async def run(calls):
        sizes.append(len(calls))
        await turns(5)
        return calls

    async def client(batcher, delay):
        await turns(delay)
        for _ in range(10):
            await batcher(None)
            await turns(3)

    async def clients():
        batcher = Batcher(run)
        await asyncio.gather(*(client(batcher, delay) for delay in range(8)))

    asyncio.run(clients())
    assert sizes.count(8) == 9
