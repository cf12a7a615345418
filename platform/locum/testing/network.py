"""A respx router that sees Locum's own HTTP calls."""

from typing import ClassVar

import respx
from respx.mocks import HTTPCoreMocker

from locum.estate.addresses import LOOPBACK


class _BothClients(HTTPCoreMocker):
    """respx patches only httpx's transport. Calls through its fork would go to a real socket."""

    name = "locum"
    targets: ClassVar = [
        *HTTPCoreMocker.targets,
        *(target.replace("httpcore.", "httpcore2.") for target in HTTPCoreMocker.targets),
    ]


def mocked_network() -> respx.MockRouter:
    """While it is entered, calls to loopback go through, and any other call fails unless it is mocked."""
    router = respx.mock(using=_BothClients.name, assert_all_called=False, assert_all_mocked=True)
    router.route(host=LOOPBACK).pass_through()
    return router
