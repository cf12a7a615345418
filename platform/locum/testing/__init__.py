"""Run an estate, and fake its peers, in a test. This needs the extra `locum[testing]`."""

from locum.testing.estate import EstateClient, free_ports, running_estate
from locum.testing.model import ScriptedModel, scripted_model
from locum.testing.network import mocked_network
from locum.testing.peers import FakePeer

__all__ = [
    "EstateClient",
    "FakePeer",
    "ScriptedModel",
    "free_ports",
    "mocked_network",
    "running_estate",
    "scripted_model",
]
