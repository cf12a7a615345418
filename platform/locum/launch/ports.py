"""Blocks of ports for estates, which tests that run side by side never share."""

import atexit
import random
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from locum.contract.errors import Conflict
from locum.estate.addresses import LOOPBACK, PORTS

BLOCKS = range(10_000, 30_000, PORTS)
"""The first port of each. All are below those that the system hands out."""

_kept = ExitStack()
atexit.register(_kept.close)


def free_ports() -> int:
    """The first of as many free ports as an estate may use. No other call gets them while this process lives."""
    return _kept.enter_context(reserved_ports())


@contextmanager
def reserved_ports() -> Iterator[int]:
    """A block's ports lie unused until its servers start, and while they restart, so being free is not enough.

    The claim is the UDP port of the same number: it is in no server's way, and ends with the process.
    """
    # Not the shared generator, which a test may have seeded.
    for first in random.SystemRandom().sample(BLOCKS, len(BLOCKS)):
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            if _binds(claim, first) and all(map(_is_free, range(first, first + PORTS))):
                yield first
                return
    raise Conflict(
        f"No {PORTS} ports in a row are free from {BLOCKS.start} to {BLOCKS.stop}. "
        "Those of free_ports() stay taken until its process ends; running_estate() gives its own back.",
        code="port_in_use",
    )


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        return _binds(probe, port)


def _binds(unbound: socket.socket, port: int) -> bool:
    try:
        unbound.bind((LOOPBACK, port))
    except OSError:
        return False
    return True
