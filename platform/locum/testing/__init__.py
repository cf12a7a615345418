"""Run an estate, and fake its peers, in a test. This needs the extra `locum[testing]`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from locum.launch.ports import free_ports
    from locum.testing.estate import EstateClient, SignedIn, running_estate
    from locum.testing.model import ScriptedModel, scripted_model
    from locum.testing.network import mocked_network
    from locum.testing.peers import FakePeer

__all__ = [
    "EstateClient",
    "FakePeer",
    "ScriptedModel",
    "SignedIn",
    "free_ports",
    "mocked_network",
    "running_estate",
    "scripted_model",
]

# pytest imports this package in every project that has Locum installed, so it loads nothing until it is used.
_MODULES = {
    "FakePeer": "peers",
    "ScriptedModel": "model",
    "scripted_model": "model",
    "mocked_network": "network",
    "free_ports": "estate",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'locum.testing' has no attribute {name!r}")
    return getattr(import_module(f"locum.testing.{_MODULES.get(name, 'estate')}"), name)
