"""The CPU that a chat request costs in the gateway, in a bare pass-through and, with --litellm, in LiteLLM's proxy."""

import argparse
import asyncio
import json
import os
import statistics
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx2
import psutil

from locum.testing import free_ports
from running import cpu_seconds, estate, running, uvicorn

ROUNDS, AT_ONCE = 5, 8
REQUESTS = {False: 400, True: 80}
MESSAGES = [
    {"role": "system", "content": "Join the answers below into one short reply, and add nothing of your own. " * 6},
    {
        "role": "user",
        "content": "Order 10248 is Cancelled. It holds 14 lines worth $41,445.21, due on 2012-05-14. " * 7,
    },
]
GATEWAY = {
    "encoder": {"folder": "none"},
    "limits": {
        "pace": {"per": "user", "requests": 10**6, "tokens": 10**10, "every": "minute", "concurrent": 100},
        "budget": {"per": "agent", "cost": 10**6, "every": "month"},
        "turn": {"per": "turn", "tokens": 10**6},
    },
    "guards": {
        **dict.fromkeys(["secrets", "cards", "ibans", "emails"], "redact"),
        "patterns": {"project": {"pattern": r"(?i)project\s+falcon", "action": "block"}},
        "size": {"action": "block", "characters": 100_000},
    },
}


class Proxy(NamedTuple):
    url: str
    process: psutil.Process
    token: Callable[[], str]


def start(stack: ExitStack, folder: Path, litellm: Path | None) -> dict[str, Proxy]:
    first = free_ports()
    model_port, bare_port, litellm_port = range(first + 40, first + 43)
    url = f"http://127.0.0.1:{model_port}/v1"
    stack.enter_context(running(model_port, *uvicorn("bare_gateway:model", model_port, "--lifespan", "off")))
    bare = stack.enter_context(running(bare_port, *uvicorn("bare_gateway:pass_through", bare_port), MODEL_URL=url))

    models = {"chat": {"upstreams": [{"url": url, "model": "m", "price": {"input": 1, "output": 2}}]}}
    ours = stack.enter_context(
        estate(folder, {"users": {"ada": {}}, "gateway": GATEWAY | {"models": models}}, "--split")
    )
    client = ours.client
    person = client.token("ada", "assistant")

    def exchanged() -> str:
        return str(client.exchange("assistant", person, "llm").json()["access_token"])

    proxies = {
        "bare pass-through": Proxy(f"http://127.0.0.1:{bare_port}", bare, lambda: "none"),
        "Locum's gateway": Proxy(
            client.url("gateway"), psutil.Process(client.record.services["gateway"].pid), exchanged
        ),
    }
    if litellm:
        listed = {"model_name": "chat", "litellm_params": {"model": "openai/m", "api_base": url, "api_key": "none"}}
        (folder / "proxy.yaml").write_text(json.dumps({"model_list": [listed]}))
        key, command = f"sk-{os.urandom(24).hex()}", [litellm, "--config", folder / "proxy.yaml", "--host", "127.0.0.1"]
        local = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
        offline = {f"LITELLM_LOCAL_{name}": "True" for name in local} | {"LITELLM_MASTER_KEY": key}
        process = stack.enter_context(running(litellm_port, *command, "--port", litellm_port, **offline))
        proxies["LiteLLM's proxy"] = Proxy(f"http://127.0.0.1:{litellm_port}", process, lambda: key)
    return proxies


async def milliseconds(proxy: Proxy, stream: bool) -> float:
    """Each request has a token and a turn of its own, so that nothing about it can be cached."""
    tokens = [proxy.token() for _ in range(REQUESTS[stream])]
    body = {"model": "chat", "messages": MESSAGES, "stream": stream}

    async def send(client: httpx2.AsyncClient) -> None:
        while tokens:
            headers = {"Authorization": f"Bearer {tokens.pop()}"}
            response = await client.post(f"{proxy.url}/v1/chat/completions", json=body, headers=headers)
            if "word39" not in response.text:
                sys.exit(f"{proxy.url} answered: {response.text[:300]}")

    before = cpu_seconds(proxy.process)
    async with httpx2.AsyncClient(timeout=60, trust_env=False) as client:
        await asyncio.gather(*(send(client) for _ in range(AT_ONCE)))
    await asyncio.sleep(0.5)  # For work that is done after the reply, such as the ledger's.
    return (cpu_seconds(proxy.process) - before) * 1000 / REQUESTS[stream]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", type=Path, help="the `litellm` program, installed in an environment of its own")
    with TemporaryDirectory() as folder, ExitStack() as stack:
        proxies = start(stack, Path(folder), parser.parse_args().litellm)
        print(f"{'CPU for a request':20}{'whole':>10}{'x bare':>8}{'streamed':>12}{'x bare':>8}{'memory':>10}")
        times: dict[str, list[list[float]]] = {name: [[], []] for name in proxies}
        for _ in range(1 + ROUNDS):
            for name, proxy in proxies.items():
                for stream in (False, True):
                    times[name][stream].append(asyncio.run(milliseconds(proxy, stream)))
        medians = {name: [statistics.median(each[1:]) for each in both] for name, both in times.items()}
        bare = medians["bare pass-through"]
        for name, (whole, streamed) in medians.items():
            memory = proxies[name].process.memory_info().rss / 1e6
            figures = f"{whole:7.2f} ms{whole / bare[0]:8.2f}{streamed:9.2f} ms{streamed / bare[1]:8.2f}"
            print(f"{name:20}{figures}{memory:7.0f} MB")


if __name__ == "__main__":
    main()
