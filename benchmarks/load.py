"""What one user, a crowd or an admin can do to everyone else's turns."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from itertools import count, cycle, repeat
from pathlib import Path
from typing import NamedTuple

import aiohttp
import yaml

from locum.testing import free_ports
from locum_agents.classic_models.demo import DEMO
from long_messages import SHAPES
from running import HERE, LOCUM, Estate, Row, cpu_side_by_side, estate, running

ORDERS = cycle(range(10200, 10300))
OVERLOAD_SECONDS = 35


class Ended(NamedTuple):
    status: str
    began: float
    seconds: float


class Chat:
    """Its client is a cheap one, since it shares the machine with what it measures."""

    def __init__(self, http: aiohttp.ClientSession, url: str) -> None:
        self._http, self._url = http, url

    async def ship(self, token: str, orders: int = 1) -> Ended:
        message = f"can we ship order {', '.join(str(next(ORDERS)) for _ in range(orders))}?"
        began, headers = time.perf_counter(), {"Authorization": f"Bearer {token}"}
        async with self._http.post(f"{self._url}/v1/turns", json={"message": message}, headers=headers) as reply:
            status = "refused" if reply.status == 429 else (await reply.json()).get("status", "failed")
        return Ended(status, began, time.perf_counter() - began)

    async def until(self, tokens: Iterator[str], done: Callable[[], bool]) -> list[Ended]:
        """One turn after another."""
        ended = []
        while not done():
            ended.append(await self.ship(next(tokens)))
        return ended

    async def usual_ms(self, token: str) -> float:
        return 1000 * statistics.median([(await self.ship(token)).seconds for _ in range(60)][10:])


@asynccontextmanager
async def chat_with(demo: Estate) -> AsyncIterator[Chat]:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        yield Chat(http, demo.client.url("assistant"))


def demo_with(users: int) -> tuple[dict[str, object], list[str]]:
    file, names = yaml.safe_load(DEMO.estate.read_text()), [f"user-{n}" for n in range(users)]
    file["users"] |= {name: {"roles": ["rep"]} for name in names}
    file["scopes"]["all:read"] = "Everything."
    file["roles"]["rep"]["scopes"].append("all:read")
    return file, names


def after(seconds: float) -> Callable[[], bool]:
    until = time.perf_counter() + seconds
    return lambda: time.perf_counter() > until


def unanswered(ended: list[Ended]) -> int:
    return sum(each.status != "answered" for each in ended)


def long_messages(folder: Path) -> Iterator[Row]:
    file, _ = demo_with(0)
    file["agents"]["pulse"] = {"app": "made_up:pulse", "scopes": ["all:read"]}
    with estate(folder, file) as demo:
        threads = count()

        def send(shape: str, characters: int) -> None:
            thread = f"thread-{next(threads)}"
            if before := {"a correction": "reorder 5 of S18_1749", "a reply": "who handles Mini?"}.get(shape):
                demo.client.ask(before, thread_id=thread)
            asked = {"message": SHAPES[shape](characters), "thread_id": thread, "dry_run": not before}
            demo.client.send("POST", "assistant", "/v1/turns", demo.token, json=asked).raise_for_status()

        def stall_ms(shape: str) -> float:
            demo.client.ask("feel the pulse")
            send(shape, 8000)
            return float(demo.client.ask("feel the pulse").message)

        pairs = {
            shape: cpu_side_by_side(
                *((demo.process, partial(send, shape, size)) for size in (8000, 800)), times=3, rounds=1
            )
            for shape in SHAPES
        }
        stalls = {shape: statistics.median(stall_ms(shape) for _ in range(5)) for shape in SHAPES}
    dearest, longest = max(pairs, key=lambda shape: pairs[shape][0] / pairs[shape][1]), max(stalls, key=stalls.get)
    yield Row(f"CPU for ten times the message ({dearest})", *pairs[dearest], "ms", 12)
    yield Row(f"  the event loop held at once ({longest})", stalls[longest], None, "ms", 50)


def fairness(folder: Path) -> Iterator[Row]:
    file, names = demo_with(2)

    async def measure(demo: Estate) -> tuple[float, list[Ended], list[Ended]]:
        busy, quiet = (demo.client.token(name, "assistant") for name in names)
        async with chat_with(demo) as chat:
            alone = await chat.usual_ms(quiet)
            heavy = asyncio.gather(*(chat.ship(busy, orders=8) for _ in range(60)))
            return alone, await chat.until(repeat(quiet), heavy.done), await heavy

    with estate(folder, file) as demo:
        alone, beside, heavy = asyncio.run(measure(demo))
    taken = [1000 * each.seconds for each in beside]
    yield Row("A turn beside another user's 60 heavy ones", statistics.median(taken), alone, "ms", 5)
    yield Row("  the slowest", max(taken), alone, "ms", None)
    yield Row("  turns of either that were not answered", unanswered(beside + heavy), None, "", 0)


def overload(folder: Path) -> Iterator[Row]:
    file, names = demo_with(300)

    async def throughput(chat: Chat, tokens: Iterator[str], at_once: int) -> float:
        done, began = after(6), time.perf_counter()
        ended = await asyncio.gather(*(chat.until(tokens, done) for _ in range(at_once)))
        return sum(map(len, ended)) / (time.perf_counter() - began)

    async def measure(demo: Estate) -> tuple[float, list[Ended]]:
        """The same users take turns throughout. The peak is measured before and after, since the machine drifts."""
        tokens = cycle([demo.client.token(name, "assistant") for name in names])
        async with chat_with(demo) as chat:
            for _ in names:
                await chat.ship(next(tokens))
            before = [await throughput(chat, tokens, at_once) for at_once in (2, 4, 8)]
            offered, sent, began = 3 * max(before), [], time.perf_counter()
            for place in range(int(offered * OVERLOAD_SECONDS)):
                await asyncio.sleep(began + place / offered - time.perf_counter())
                sent.append(asyncio.create_task(chat.ship(next(tokens))))
            ended = await asyncio.gather(*sent)
            later = [await throughput(chat, tokens, at_once) for at_once in (2, 4, 8)]
            return max(map(statistics.mean, zip(before, later, strict=True))), ended

    with estate(folder, file) as demo:
        peak, ended = asyncio.run(measure(demo))
    refused, admitted = ([each for each in ended if (each.status == "refused") == way] for way in (True, False))
    last = max(each.began + each.seconds for each in admitted)
    rate = (len(admitted) - unanswered(admitted)) / (last - ended[0].began)
    yield Row("Offered three times its capacity: the slowest 429", max(each.seconds for each in refused), None, "s", 1)
    yield Row("  admitted turns that failed", 100 * unanswered(admitted) / len(admitted), None, "%", 1)
    yield Row("  the peak's throughput, against what stays", peak, rate, "/s", round(1 / 0.85, 3))
    yield Row("  the slowest admitted turn", max(each.seconds for each in admitted), None, "s", None)


def registration(folder: Path) -> Iterator[Row]:
    port, (file, names) = free_ports(), demo_with(1)

    def register(demo: Estate) -> tuple[float, float]:
        began, url = time.perf_counter(), f"http://127.0.0.1:{port}"
        demo.client.administer("POST", "/v1/agents", name="of_300_0", settings={"url": url, "scopes": ["all:read"]})
        replied, asked = time.perf_counter() - began, {"message": "what is the current warranty of the boiler 4711"}
        while "of_300_0" not in demo.client.send("POST", "assistant", "/v1/explanations", demo.token, json=asked).text:
            time.sleep(1)
        return replied, time.perf_counter() - began

    async def measure(demo: Estate) -> tuple[float, list[Ended], tuple[float, float]]:
        token = demo.client.token(names[0], "assistant")
        async with chat_with(demo) as chat:
            usual, registering = await chat.usual_ms(token), asyncio.create_task(asyncio.to_thread(register, demo))
            return usual, await chat.until(repeat(token), registering.done), await registering

    serve = [*LOCUM, "serve", "made_up:of_300_0", "--listen", f"127.0.0.1:{port}", "--home", folder / "agent"]
    with (
        estate(folder, file) as demo,
        running(port, *serve, PYTHONPATH=str(HERE), LOCUM_IDENTITY_URL=demo.client.url("identity")),
    ):
        usual, meanwhile, (replied, routed) = asyncio.run(measure(demo))
    taken = [1000 * each.seconds for each in meanwhile]
    yield Row("A turn while 300 skills are registered", statistics.median(taken), usual, "ms", 3)
    yield Row("  the slowest", max(taken), usual, "ms", None)
    yield Row("  turns that were not answered", unanswered(meanwhile), None, "", 0)
    yield Row("  the registration's reply", replied, None, "s", 2)
    yield Row("  until its skills are found", routed, None, "s", None)


MEASURES = (long_messages, fairness, overload, registration)
