"""`locum check` and `locum graph`. With `--live`, the check plays a compromised assistant, which must get nothing."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection
from contextlib import aclosing, closing
from pathlib import Path

from typer import Exit

from locum.auth.claims import unverified
from locum.auth.client import IdentityClient
from locum.auth.dialects import scopes_in, values_of
from locum.auth.provider import Provider
from locum.cli.render.diagrams import access_diagram, playbook_diagram
from locum.cli.render.terminal import remark, say, say_json
from locum.cli.session import TOKEN_VARIABLE, Session
from locum.contract.base import Frozen
from locum.contract.errors import Forbidden, InvalidInput, LocumError, NotFound
from locum.contract.oauth import ADMIN_AUDIENCE, APPROVALS_AUDIENCE
from locum.estate.config.model import Estate, EstateFile
from locum.estate.file import load_estate
from locum.estate.home import Home, derive_secret
from locum.estate.secrets import CLIENT_KEY, CLIENT_SECRET, find_secret, secret_in
from locum.launch.plugins import plugin
from locum.service.http import Pool
from locum.service.setup import ClientCredentials


class Probe(Frozen):
    asked: str
    outcome: str
    ok: bool


def probes(estate: Estate, home: Home, user: str | None) -> list[Probe]:
    if estate.identity.exchange and not os.environ.get(TOKEN_VARIABLE):
        raise InvalidInput(f"Set {TOKEN_VARIABLE} to a person's token for the assistant, from the company's provider.")
    with closing(Session.open(home.path, user)) as session:
        issuer, token = session.record.services["identity"].url, session.token(estate.assistant.audience)
    entry, key = estate.assistant, find_secret(CLIENT_KEY) or ""
    secret = find_secret(CLIENT_SECRET) or ("" if key else derive_secret(home.root_secret(), entry.client_id))
    own = secret_in(entry.provider_secret_env) if entry.provider_secret_env else ""

    async def run() -> list[Probe]:
        async with aclosing(Pool(estate.trusted_cas)) as pool:
            provider = Provider(issuer, pool.client, outside=True)
            client = IdentityClient(provider, ClientCredentials(entry.client_id, secret, key, own))
            outside = (await provider.metadata()).locum_exchange
            if outside and not outside.has_issued(token, entry.audience):
                raise InvalidInput(
                    f"The token in {TOKEN_VARIABLE} does not come from {outside.issuer_for(entry.audience)}."
                )
            return [each async for each in _Assistant(estate, client, outside is not None).tries(token)]

    return asyncio.run(run())


class _Assistant:
    def __init__(self, estate: Estate, client: IdentityClient, outside: bool) -> None:
        self._estate = estate
        self._client = client
        self._outside = outside
        self._closed = [*(estate.audiences[name] for name in estate.tool_servers), APPROVALS_AUDIENCE, ADMIN_AUDIENCE]

    async def tries(self, token: str) -> AsyncIterator[Probe]:
        estate, held = self._estate, {"the person's token": token}
        yield self._harmless("the person's token", token)
        for agent in (await self._client.catalogue()).agents:
            if (issued := await self._exchange(token, agent.audience)) is not None:
                held[f"the token for {agent.name}"] = issued
                yield self._harmless(f"a token for {agent.name}", issued)
            for scope in agent.scopes if issued else ():
                wider = await self._exchange(token, agent.audience, [scope])
                yield self._harmless(f"a token for {agent.name} with {scope}", wider)
        if len(held) == 1:
            yield Probe(
                asked="a token for any specialist", outcome="refused, so the other refusals prove nothing", ok=False
            )
        for audience in self._closed:
            for whose, subject in held.items():
                # A provider may refuse a bare request, and grant one that names a scope.
                asked: list[list[str]] = [[], *([scope] for scope in estate.scopes if subject == token)]
                granted = [each for each in asked if await self._exchange(subject, audience, each)]
                yield _probe(f"{audience}, for {whose}", "GRANTED" if granted else None)
            own = await self._own(audience)
            yield self._harmless(f"{audience}, for its own credentials", own)

    def _harmless(self, asked: str, token: str | None) -> Probe:
        if token is None:
            return _probe(asked, None)
        if not (claims := unverified(token)):
            return _probe(asked, "an opaque token, which cannot be checked")
        wide = {*values_of(claims.get("aud"))} & {*self._closed} | {*scopes_in(claims)} & {*self._estate.scopes}
        return (
            _probe(asked, f"CARRIES {', '.join(sorted(wide))}")
            if wide
            else Probe(asked=asked, outcome="no domain scope", ok=True)
        )

    async def _exchange(self, token: str, audience: str, scopes: Collection[str] = ()) -> str | None:
        try:
            if self._outside:
                return (await self._client.exchange_outside(token, audience, scopes)).access_token
            return (await self._client.exchange(token, audience, None, scopes=scopes)).access_token
        except Forbidden:
            return None

    async def _own(self, audience: str) -> str | None:
        try:
            return (await self._client.own_token(audience, outside=self._outside)).access_token
        except Forbidden:
            return None


def _probe(asked: str, fault: str | None) -> Probe:
    return Probe(asked=asked, outcome=fault or "refused", ok=fault is None)


def check(path: Path, as_json: bool, home: Path | None, user: str | None, live: bool) -> None:

    from locum.launch.checks import estate_faults, estate_notes, estate_warnings, unseen_facts

    file = load_estate(path)
    faults: list[LocumError] = [*estate_faults(file)]
    warnings, notes = list(estate_warnings(file)), list(estate_notes(file.estate))
    unseen = list(unseen_facts(file))
    tried = probes(file.estate, Home.at(home), user) if live else []
    faults += [
        LocumError(f"The assistant asked for {p.asked}: {p.outcome}.", code="not_scopeless") for p in tried if not p.ok
    ]
    if as_json:
        found = {"ok": not faults, "faults": [each.message for each in faults], "warnings": warnings, "notes": notes}
        probed = {"live": [each.model_dump() for each in tried]} if live else {}
        say_json(found | {"unseen_facts": unseen} | probed | (faults[0].body() if faults else {}))
    else:
        for line in (
            *(each.message for each in faults),
            *(f"Warning: {w}" for w in warnings),
            *(f"Note: {n}" for n in (*notes, *unseen)),
        ):
            remark(line)
        if not faults:
            proof = f" In {len(tried)} tries, the assistant got no domain audience and no domain scope." if live else ""
            say(f"{file.estate.name} has no faults.{proof}")
    if faults:
        raise Exit(1)


def graph(what: str, path: Path | None, as_json: bool) -> None:
    if what == "turn":
        drawn = str(plugin("graphs", "turn")())
    elif what == "access":
        drawn = access_diagram(_estate(path).estate)
    elif what in (playbooks := _estate(path).estate.playbooks):
        drawn = playbook_diagram(playbooks[what])
    else:
        raise NotFound(
            f"There is nothing of that name to draw; choose from {', '.join(['turn', 'access', *playbooks])}."
        )
    say_json({"mermaid": drawn}) if as_json else say(drawn)


def _estate(path: Path | None) -> EstateFile:
    if path is None and not Path("locum.yaml").exists():
        remark("There is no locum.yaml here, so this is the demo's.")
        return load_estate(plugin("demos", "default").estate)
    return load_estate(path or Path("locum.yaml"))
