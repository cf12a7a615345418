"""The registry's entries, and how the file and the API share one: for each setting, the later change stands."""

import hashlib
import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from authlib.oauth2.rfc6749 import ClientMixin

from locum.contract.base import Frozen, JsonObject
from locum.contract.oauth import LOCAL_CLIENT
from locum.contract.skill import Catalogue, SkillSchema
from locum.estate.addresses import Address
from locum.estate.config.hosted import Write
from locum.estate.config.model import Estate
from locum.service.seal import Seal

KEY_METHOD = "private_key_jwt"
AUTH_METHODS = [KEY_METHOD, "client_secret_basic", "client_secret_post"]


def hashed(secret: str) -> str:
    """For a secret that was drawn at random. A password needs a slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Client(ClientMixin):
    id: str
    name: str
    """The name of its service in the estate."""
    secrets: Mapping[str, float] = field(repr=False)
    """Each one's hash, and the time until which it is good. A public client has none."""
    grants: frozenset[str]
    audience: str | None = None
    """Tokens addressed here are the only ones that the client may exchange."""
    reaches: frozenset[str] = frozenset()
    """The audiences that it may get tokens for."""
    scopes: frozenset[str] = frozenset()
    redirect_uris: tuple[str, ...] = ()
    public_key: str | None = None

    def get_client_id(self) -> str:
        return self.id

    def check_client_secret(self, client_secret: str) -> bool:
        return self.secrets.get(hashed(client_secret), 0) > time.time()

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        if self.public_key or method == KEY_METHOD:
            return bool(self.public_key) and method == KEY_METHOD
        return method in AUTH_METHODS if self.secrets else method == "none"

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type in self.grants

    def check_redirect_uri(self, redirect_uri: str) -> bool:
        """Exactly one that is registered. RFC 8252 section 7.3: on loopback, one without a port stands for any."""
        if self.id == LOCAL_CLIENT:
            return bool(
                re.fullmatch(
                    r"http://(?:127\.0\.0\.1|\[::1\]|localhost)(?::[0-9]{1,5})?(?:/[\w./~-]*)?", redirect_uri, re.ASCII
                )
            )
        portless = re.sub(r"^(http://(?:127\.0\.0\.1|\[::1\])):[0-9]{1,5}(?=/)", r"\1", redirect_uri)
        return redirect_uri in self.redirect_uris or portless in self.redirect_uris


@dataclass(frozen=True)
class Person:
    id: str
    roles: frozenset[str]
    scopes: frozenset[str]
    limited_to: Mapping[str, str]
    uid: str = ""
    """Unlike `id`, which is their name, nobody else ever has it."""


class Pin(Frozen):
    """A card that has been admitted."""

    url: str
    foreign: bool
    card: JsonObject
    skills: tuple[SkillSchema, ...]
    signed_by: str | None

    @cached_property
    def digest(self) -> str:
        return hashed(json.dumps(self.model_dump(mode="json"), sort_keys=True))[:32]


@dataclass(frozen=True)
class WriteTool:
    audience: str
    entry: Write


@dataclass(frozen=True)
class Registry:
    revision: int
    estate: Estate
    """The file's, with the registry's sections as they now stand."""
    addresses: Mapping[str, Address]
    pins: Mapping[str, Pin]
    catalogue: Catalogue
    clients: Mapping[str, Client]
    people: Mapping[str, Person]
    foreign: Mapping[str, frozenset[str]]
    """For each foreign agent's audience, the scopes that a user needs. It cannot check them itself."""
    scopes: Mapping[str, bool]
    """Each domain scope, and whether it is a write scope."""
    writes: Mapping[str, WriteTool]
    """By `server.tool`."""
    tool_audiences: frozenset[str]
    gateway_audience: str | None
    embedding_audience: str | None
    resources: Mapping[str, str]
    """The audience that each service's URL stands for (RFC 8707)."""
    token_seconds: int
    approval_seconds: float
    seal: Seal = field(repr=False)

    @cached_property
    def skills(self) -> dict[str, SkillSchema]:
        """The typed ones, by `agent.skill`."""
        agents = [agent for agent in self.catalogue.agents if not agent.foreign]
        return {f"{agent.name}.{skill.name}": skill for agent in agents for skill in agent.skills}

    def may_read(self, key: str, scopes: frozenset[str]) -> bool:
        skill = self.skills.get(key)
        return skill is not None and skill.is_a_plain_read and skill.scope in scopes

    @cached_property
    def read_scopes(self) -> frozenset[str]:
        return frozenset(name for name, write in self.scopes.items() if not write)

    @cached_property
    def agent_audiences(self) -> frozenset[str]:
        return frozenset(entry.audience or name for name, entry in self.estate.agents.items())

    def is_disabled(self, agent: str) -> bool:
        return agent in self.estate.agents and self.estate.agents[agent].disabled

    def name_of(self, client_id: str) -> str:
        return self.clients[client_id].name if client_id in self.clients else client_id


def with_file_changes(
    current: JsonObject | None, before: JsonObject | None, after: JsonObject | None
) -> JsonObject | None:
    """Apply to `current` what differs between the file as it was and as it is. None stands for no entry."""
    if before == after:
        return current
    if after is None or (current is None and before is not None):
        return None  # An edit in the file does not bring back what an admin has removed.
    return _merged(current or {}, before or {}, after)


def _merged(current: JsonObject, before: JsonObject, after: JsonObject) -> JsonObject:
    merged = dict(current)
    for name in {**before, **after}:
        mine, old, new = current.get(name), before.get(name), after.get(name)
        if old == new:
            continue
        if mine != old and all(isinstance(each, list | None) for each in (mine, old, new)):
            kept = [item for item in mine or () if item in (new or ()) or item not in (old or ())]
            new = [*kept, *(item for item in new or () if item not in (old or ()) and item not in kept)]
        elif mine != old and all(isinstance(each, dict | None) for each in (mine, old, new)):
            new = _merged(mine or {}, old or {}, new or {}) or None
        merged[name] = new
    return {name: value for name, value in merged.items() if value is not None}


def patched(settings: JsonObject, patch: JsonObject) -> JsonObject:
    """RFC 7396: a null puts a setting back to its default."""
    result = dict(settings)
    for name, value in patch.items():
        inner = result.get(name)
        result[name] = patched(inner if isinstance(inner, dict) else {}, value) if isinstance(value, dict) else value
    return {name: value for name, value in result.items() if value is not None}
