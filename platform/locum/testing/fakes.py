"""An estate's file, with fakes in the place of what a test should not reach."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

import respx

from locum.contract.errors import InvalidEstate
from locum.estate.config.gateway import CHAT_ALIAS, Encoder, Gateway
from locum.estate.config.model import EstateFile
from locum.launch.apps import specialist_of
from locum.launch.plugins import plugin
from locum.specialist.specialist import Specialist
from locum.testing.model import ScriptedModel
from locum.testing.peers import FakePeer


def fake_peers(
    file: EstateFile, fake: Collection[str] | Mapping[str, Specialist], network: respx.MockRouter
) -> dict[str, FakePeer]:
    """A mapping gives each agent's `Specialist`, which one without an `app` needs."""
    made = {}
    for name in [fake] if isinstance(fake, str) else fake:
        if (entry := file.estate.agents.get(name)) is None or not (entry.runs_here or isinstance(fake, Mapping)):
            raise InvalidEstate(
                f"To fake {name}, it must be under agents, with an app or as fake={{name: specialist}}."
            )
        specialist = fake[name] if isinstance(fake, Mapping) else specialist_of(file, name)
        made[name] = FakePeer(network, f"https://{name.replace('_', '-')}.test", specialist)
    return made


def for_a_test(
    file: EstateFile, peers: Mapping[str, FakePeer], model: ScriptedModel | None, *, encoder: bool
) -> EstateFile:
    """It calls no model but the scripted one. Without the `encoder` it routes by words, and downloads nothing."""
    estate = file.estate
    if encoder:
        plugin("encoders", "embedded")(estate.gateway.encoder)
    used = estate.gateway.encoder if encoder else Encoder(folder=Path(os.devnull) / "no-encoder")
    aliases = estate.with_chat_model(model.url, "scripted").gateway.models if model else {}
    models = dict.fromkeys(aliases, aliases[CHAT_ALIAS]) if model else {}
    gateway = Gateway(encoder=used, models=models, guards=estate.gateway.guards.model_copy(update={"webhook": None}))
    own = {"model": None, "models": None} if estate.llm or not model else {}
    agents = {
        name: entry.model_copy(
            update=own | ({"app": None, "skills": {}, "url": peers[name].url} if name in peers else {})
        )
        for name, entry in estate.agents.items()
    }
    here = {"url": None, "provider_secret_env": None}
    changes = {
        "development": True,
        "llm": None,
        "gateway": gateway,
        "identity": estate.identity.model_copy(update={"url": None, "providers": {}, "exchange": None, "webhooks": {}}),
        "console": estate.console.model_copy(update={"url": None}),
        "assistant": estate.assistant.model_copy(update=own | here),
        "agents": {name: each.model_copy(update=here) if each.runs_here else each for name, each in agents.items()},
        "tool_servers": {n: e.model_copy(update={"url": None}) if e.app else e for n, e in estate.tool_servers.items()},
        "users": {name: user.model_copy(update={"provider": None}) for name, user in estate.users.items()},
    }
    return file.model_copy(update={"estate": estate.model_copy(update=changes)})
