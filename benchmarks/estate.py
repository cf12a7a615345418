"""Each of the estate's targets for speed and size, as a pair that is measured side by side."""

import argparse
import asyncio
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import count, cycle, product
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import yaml

import load
import made_up
from locum.service.database import Database
from locum.testing import free_ports
from locum_agents.classic_models.demo import DEMO
from running import HERE, Row, cpu_side_by_side, estate, running, side_by_side, uvicorn

SHIP_CHECKS = cycle(f"can we ship order {number}?" for number in range(10200, 10300))
OPENINGS = ("", "hi, ", "hello, ", "ok, ", "so ", "hey, ", "good morning, ", "hi there, ", "okay ", "and ")
WAYS = (
    *("can we ship order {}", "can {} ship", "can I ship {}", "can order {} be shipped", "is order {} ready to ship"),
    *("is {} ok to ship", "is {} shippable", "am I allowed to ship {}", "should we ship {}", "can we send {} out"),
)
ENDINGS = ("", " now", " today", " yet", " please", " now please", " today please", " right now", ", thanks")
COMPANY = "estates/classic-models/databases/company.db"
LIBRARIES = """a2a.client a2a.server.routes alembic.script argon2 authlib.integrations.starlette_client fastapi httpx2
huggingface_hub jinja2 jsonschema langchain_core.language_models langgraph.graph limits.aio.storage mcp mcp.server numpy
onnxruntime prometheus_client rapidfuzz rich.live sqlalchemy tokenizers typer uvicorn uvloop yaml"""


def cpu(folder: Path) -> Iterator[Row]:
    port = free_ports()
    with estate(folder / "demo", DEMO.estate) as demo:
        with closing(Database(folder / "company.db")) as database:
            DEMO.load(database, None)
        with running(port + 4, sys.executable, HERE / "bare_stack.py", port, folder) as bare:

            def ask_bare(message: str) -> None:
                demo.client.http.post(f"http://127.0.0.1:{port}/v1/turns", json={"message": message}).raise_for_status()

            # The gateway remembers what it has encoded for a user, so no wording comes twice on the second side.
            worded = enumerate(product(OPENINGS, ENDINGS, WAYS))
            new = (opening + way.format(10200 + n % 100) + ending for n, (opening, ending, way) in worded)
            usual, unusual, least = cpu_side_by_side(
                (demo.process, lambda: demo.ask(next(SHIP_CHECKS))),
                (demo.process, lambda: demo.ask(next(new))),
                (bare, lambda: ask_bare(next(SHIP_CHECKS))),
            )
    yield Row("CPU for a ship check, against the bare stack", usual, least, "ms", 1.6)
    yield Row("  in words that the user has not used before", unusual, least, "ms", 1.6)


def wide_plan(folder: Path) -> Iterator[Row]:
    file, skills = yaml.safe_load(DEMO.estate.read_text()), cycle(("sales.order_status", "supply.can_fulfil"))
    for name, size in (("survey", 20), ("glance", 1)):
        steps = {f"step_{n}": {"ask": next(skills), "arguments": {"order": 10200 + n}} for n in range(size)}
        examples = [name, f"run {name}", f"{name} now"]
        file["playbooks"][name] = {"description": name, "steps": steps, "examples": examples}
    with estate(folder, file) as demo:
        pair = cpu_side_by_side(
            *((demo.process, partial(demo.ask, f"run {name}")) for name in ("survey", "glance")), times=20
        )
    yield Row("CPU for a plan of 20 parallel steps, against one", *pair, "ms", 10)


def parallel(folder: Path) -> Iterator[Row]:
    agents = [f"slow_{place}" for place in range(5)]
    steps = {
        name: {"ask": f"{name}.{next(iter(getattr(made_up, name).skills))}", "arguments": {"number": 1}}
        for name in agents
    }
    playbooks = {
        name: {
            "description": name,
            "steps": dict(list(steps.items())[:size]),
            "examples": [name, f"run {name}", f"{name} now"],
        }
        for name, size in (("survey", 5), ("glance", 1))
    }
    with estate(folder, made_up.estate_of(*agents) | {"playbooks": playbooks}) as slow:
        pair = side_by_side(lambda: slow.ask("run survey"), lambda: slow.ask("run glance"), times=11)
    yield Row("Five specialists at 500 ms, against one", *pair, "ms", 1.2)


def long_thread(folder: Path) -> Iterator[Row]:
    with estate(folder, DEMO.estate) as demo:
        for thread, turns in (("long", 499), *((f"short-{number}", 4) for number in range(44))):
            for _ in range(turns):
                demo.ask(next(SHIP_CHECKS), thread_id=thread)
        short = count()
        pair = side_by_side(
            lambda: demo.ask(DEMO.question, thread_id="long"),
            lambda: demo.ask(DEMO.question, thread_id=f"short-{next(short)}"),
            times=40,
        )
    yield Row("A thread's 500th turn, against its 5th", *pair, "ms", 1.3)


def ready(home: Path, file: Path | dict[str, object]) -> float:
    with estate(home, file) as started:
        return started.ready_seconds


def skills(folder: Path) -> Iterator[Row]:
    files = {size: made_up.estate_of(*(f"of_{size}_{n}" for n in range(10))) for size in (100, 2)}
    first = ready(folder / "100", files[100])
    ready(folder / "demo", DEMO.estate)
    later = [(ready(folder / "100", files[100]), ready(folder / "demo", DEMO.estate)) for _ in range(3)]
    began = time.process_time()
    for name in files[100]["agents"]:
        getattr(made_up, name)
    declaring = time.process_time() - began
    with ExitStack() as stack:
        many, few = (stack.enter_context(estate(folder / str(size), file)) for size, file in files.items())
        pair = side_by_side(lambda: many.ask(made_up.QUESTION), lambda: few.ask(made_up.QUESTION))
    yield Row("A turn among 1,000 skills, against 20", *pair, "ms", 1.5)
    yield Row("  their first start", first, None, "s", None)
    yield Row("  a later start, against the demo's", *map(statistics.median, zip(*later, strict=True)), "s", 1.5)
    yield Row("  of that, declaring the skills in Python", declaring, None, "s", None)


def data(folder: Path) -> Iterator[Row]:
    with estate(folder / "small", DEMO.estate) as small:
        for _ in range(100):
            small.ask(next(SHIP_CHECKS))
        name = small.client.ask("how much does customer 141 owe?").answers[0].facts["customer_name"]
    for copy in ("company", "turns"):
        shutil.copytree(folder / "small", folder / copy)
    customer, order, product = "{} + 1000 * n", "{} + 1000 * n", "{} || '-' || n"
    made_up.multiply(
        folder / "company" / COMPANY,
        99,
        customers={"number": customer.format("number"), "name": "hex(randomblob(4)) || ' ' || city || ' Trading'"},
        products={"code": product.format("code"), "name": "name || ' mark ' || n"},
        orders={"number": order.format("number"), "customer": customer.format("customer")},
        order_lines={"order_number": order.format("order_number"), "product": product.format("product")},
        payments={"customer": customer.format("customer")},
    )
    services, fresh = (
        folder / "turns/estates/classic-models/services",
        "printf('%08x', n * 2654435761 % 4294967296) || {}".format,
    )
    turns = {"key": fresh("key"), "id": fresh("id"), "thread_id": fresh("thread_id")}
    made_up.multiply(services / "assistant.db", 999, threads={"id": fresh("id")}, turns=turns)
    for agent in ("sales", "supply"):
        made_up.multiply(services / f"{agent}.db", 999, tasks={"id": fresh("id")})
    made_up.multiply(services / "gateway.db", 999, calls={"id": "id - n * 1000000000000", "turn_id": fresh("turn_id")})
    made_up.multiply(
        services / "identity.db", 999, audit_log={"sequence": "sequence + 1000 * n", "turn_id": fresh("turn_id")}
    )
    with ExitStack() as stack:
        small, company, stored = (
            stack.enter_context(estate(folder / each, DEMO.estate)) for each in ("small", "company", "turns")
        )
        large, full, usual = side_by_side(*(partial(each.ask, DEMO.question) for each in (company, stored, small)))
        by_name, misspelt = (
            side_by_side(*(partial(each.ask, f"how much does {typed} owe?") for each in (company, small)), times=30)
            for typed in (name, name[:2] + name[3:])
        )
    yield Row("A ship check on 100 times the data", large, usual, "ms", 1.3)
    yield Row("  a customer by name", *by_name, "ms", 1.3)
    yield Row("  a customer by a misspelt name", *misspelt, "ms", 1.3)
    yield Row("A ship check after 100,000 stored turns", full, usual, "ms", 1.3)


def crowd(folder: Path) -> Iterator[Row]:
    port, file, users = free_ports(), yaml.safe_load(DEMO.estate.read_text()), [f"user-{n}" for n in range(200)]
    file["users"] |= {name: {"roles": ["rep"]} for name in users}
    file["assistant"]["routing"] = "model"
    model = ["--model-url", f"http://127.0.0.1:{port}/v1", "--model", "slow"]
    with running(port, *uvicorn("made_up:model", port, "--lifespan", "off")), estate(folder, file, *model) as demo:
        tokens, url = [demo.client.token(name, "assistant") for name in users], demo.client.url("assistant")
        demo.ask(DEMO.question)

        async def ask(http: httpx2.AsyncClient, token: str) -> float | None:
            began, headers = time.perf_counter(), {"Authorization": f"Bearer {token}"}
            result = (await http.post(f"{url}/v1/turns", json={"message": DEMO.question}, headers=headers)).json()
            whole = result.get("status") == "answered" and result["usage"]["chat_calls"] == 2 and not result["notices"]
            return time.perf_counter() - began if whole else print(result)

        async def together() -> list[float | None]:
            async with httpx2.AsyncClient(
                timeout=120, trust_env=False, limits=httpx2.Limits(max_connections=None)
            ) as http:
                return await asyncio.gather(*(ask(http, token) for token in tokens))

        taken = [seconds for _ in range(3) for seconds in asyncio.run(together())]
    cuts = statistics.quantiles(filter(None, taken), n=100)
    yield Row("200 users at once, two model calls of 1 s: errors", taken.count(None), None, "", 0)
    yield Row("  p50", cuts[49], None, "s", None)
    yield Row("  p99", cuts[98], None, "s", None)


def memory(folder: Path) -> Iterator[Row]:
    with estate(folder, DEMO.estate) as demo:
        sizes = []
        for turn in range(1, 10_001):
            demo.ask(next(SHIP_CHECKS), thread_id=f"thread-{turn // 5}")
            sizes += [demo.process.memory_info().rss / 1e6] if turn in (1000, 10_000) else []
    yield Row("Memory after 10,000 turns, against 1,000", sizes[1], sizes[0], "MB", 1.1)
    yield Row("The demo's memory, after those", sizes[1], None, "MB", 450)


def start(folder: Path) -> Iterator[Row]:
    def importing(libraries: str) -> float:
        began = time.monotonic()
        subprocess.run([sys.executable, "-c", f"import os, {', '.join(libraries.split())}; os._exit(0)"], check=True)
        return time.monotonic() - began

    rounds = [
        (
            ready(home, DEMO.estate),
            ready(home, DEMO.estate),
            importing(f"{LIBRARIES} langchain_openai"),
            importing(LIBRARIES),
        )
        for home in (folder / str(number) for number in range(6))
    ]
    first, later, every, fewer = map(statistics.median, zip(*rounds[1:], strict=True))
    yield Row("The demo's start, against importing its libraries", later, every, "s", 1.5)
    yield Row("  against those without the chat client", later, fewer, "s", None)
    yield Row("  its first start, which encodes the examples", first, every, "s", 1.5)


MEASURES = {
    each.__name__: each
    for each in (cpu, wide_plan, parallel, long_thread, skills, data, crowd, memory, start, *load.MEASURES)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(MEASURES)}; by default, all")
    if unknown := set(names := parser.parse_args().names or MEASURES) - set(MEASURES):
        parser.error(f"there is no measure named {min(unknown)}")
    print(f"{'':52}{'value':>11}{'against':>11}{'ratio':>7}{'at most':>8}")
    for name in names:
        with TemporaryDirectory() as folder:
            for row in MEASURES[name](Path(folder)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
