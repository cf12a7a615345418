"""Start what is measured, each in a process of its own, and ask it things."""

import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil
from huggingface_hub.constants import HF_HOME

from locum.testing import EstateClient, free_ports

HERE = Path(__file__).parent
LOCUM = [sys.executable, "-m", "locum"]


class Row(NamedTuple):
    measure: str
    value: float
    against: float | None
    unit: str
    most: float | None
    """Of the ratio, or with nothing to go against, of the value."""

    def __str__(self) -> str:
        ratio = self.value / self.against if self.against else None
        pair = f"{self.value:8.1f} {self.unit:2}" + (
            f"{self.against:8.1f} {self.unit:2}{ratio:7.2f}" if ratio else " " * 18
        )
        verdict = (
            "" if self.most is None else f"{self.most:8g}  {'met' if (ratio or self.value) <= self.most else 'MISSED'}"
        )
        return f"{self.measure:52}{pair}{verdict}"


@contextmanager
def running(port: int, *command: object, **environment: str) -> Iterator[psutil.Process]:
    """From when it listens on the port."""
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), env=os.environ | environment, cwd=HERE, **quiet) as child:
        try:
            while child.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            else:
                sys.exit(f"This did not start: {' '.join(map(str, command))}")
            yield psutil.Process(child.pid)
        finally:
            child.kill()


def uvicorn(app: str, port: int, *options: str) -> list[object]:
    return [sys.executable, "-m", "uvicorn", app, "--port", port, "--no-access-log", *options]


@dataclass
class Estate:
    client: EstateClient
    process: psutil.Process
    ready_seconds: float

    def __post_init__(self) -> None:
        self.token = self.client.token(self.client.record.users[0], "assistant")

    def ask(self, message: str, **fields: object) -> None:
        reply = self.client.send("POST", "assistant", "/v1/turns", self.token, json={"message": message, **fields})
        if reply.json().get("status") != "answered":
            sys.exit(f"{message!r} was not answered: {reply.text[:500]}")


@cache
def _port_of(home: Path) -> int:
    """An estate that starts again has the same addresses, as a real one does."""
    return free_ports()


@contextmanager
def estate(home: Path, file: Path | dict[str, object], *options: str) -> Iterator[Estate]:
    home.mkdir(exist_ok=True)
    if isinstance(file, dict):
        (home / "locum.yaml").write_text(json.dumps({"name": "bench", "development": True, **file}))
    command = [*LOCUM, "up", home if isinstance(file, dict) else file, "--headless", "--home", home, *options]
    # It shares the downloaded encoder, and no vectors, with what has run before.
    environment = os.environ | {"PYTHONPATH": str(HERE), "HF_HOME": HF_HOME, "XDG_CACHE_HOME": str(home / "cache")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # The libraries have their bytecode.
    began = time.monotonic()
    with subprocess.Popen(
        [*map(str, command), "--port", str(_port_of(home))], env=environment, stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            said = ""
            while "services are ready" not in said:
                said += child.stderr.readline() or sys.exit(said)
            seconds = time.monotonic() - began
            with closing(EstateClient(home)) as client:
                yield Estate(client, psutil.Process(child.pid), seconds)
        finally:
            child.terminate()


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def side_by_side(*works: Callable[[], object], times: int = 100) -> list[float]:
    """The median milliseconds of each. They take turns, so that the machine's moods fall on all alike."""
    taken: list[list[float]] = [[] for _ in works]
    for _ in range(times + (warming := times // 10)):
        for work, seconds in zip(works, taken, strict=True):
            began = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - began)
    return [1000 * statistics.median(each[warming:]) for each in taken]


def cpu_side_by_side(
    *works: tuple[psutil.Process, Callable[[], object]], times: int = 100, rounds: int = 7
) -> list[float]:
    """The milliseconds of CPU that each costs its process: the median of some rounds, after one to warm up."""
    used: list[list[float]] = [[] for _ in works]
    for _ in range(1 + rounds):
        for (process, work), milliseconds in zip(works, used, strict=True):
            before = cpu_seconds(process)
            for _ in range(times):
                work()
            milliseconds.append(1000 * (cpu_seconds(process) - before) / times)
    return [statistics.median(each[1:]) for each in used]
