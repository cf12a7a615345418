"""The exchange policy: what a client may have in return for a token. Pure, so it can be tested whole."""

from dataclasses import dataclass
from uuid import uuid4

from locum.auth.claims import Actor, Claims
from locum.contract.errors import Forbidden
from locum.estate.config.hosted import MAX_CHAIN
from locum_identity.registry.entries import Client, Person, Registry
from locum_identity.tokens.signer import Entitlement


@dataclass(frozen=True)
class Wanted:
    audience: str
    scopes: frozenset[str] | None = None
    """None asks for all that the policy allows."""
    turn_id: str | None = None
    dry_run: bool = False


def person_behind(registry: Registry, client: Client, subject: Claims) -> Person:
    if subject.aud != client.audience:
        raise Forbidden("The subject token is not addressed to this client.", code="invalid_request")
    if subject.service or subject.sub not in registry.people:
        raise Forbidden("The subject token stands for no current user.", code="invalid_request")
    person = registry.people[subject.sub]
    if subject.outside is not None and person.limited_to:
        message = "A role that is limited to its own records cannot be used with the company's provider's tokens."
        raise Forbidden(message, code="invalid_request")
    return person


def exchange(registry: Registry, client: Client, subject: Claims, wanted: Wanted, now: int) -> Entitlement:
    person = person_behind(registry, client, subject)
    if wanted.audience not in client.reaches:
        raise Forbidden("This client is not registered for that audience.", code="invalid_target")
    if not person.scopes >= registry.foreign.get(wanted.audience, frozenset()):
        raise Forbidden("This user's roles do not let them ask that agent.", code="invalid_target")
    chain = [registry.clients[each].audience for each in (*subject.actors, client.id) if each in registry.clients]
    if wanted.audience in chain or (wanted.audience in registry.agent_audiences and len(subject.actors) >= MAX_CHAIN):
        raise Forbidden("A request may not go back up its chain of agents, or any deeper.", code="invalid_target")
    if subject.turn_id and wanted.turn_id not in (None, subject.turn_id):
        raise Forbidden("The subject token belongs to another turn.", code="invalid_request")

    for_tools = wanted.audience in registry.tool_audiences
    allowed = person.scopes & client.scopes & registry.read_scopes if for_tools else frozenset()
    if wanted.scopes is not None and not wanted.scopes <= allowed:
        raise Forbidden("That scope is more than this user and this client may read.", code="invalid_scope")
    return Entitlement(
        subject=person.id,
        audience=wanted.audience,
        client_id=client.id,
        expires_at=min(subject.exp, now + registry.token_seconds),
        scopes=allowed if wanted.scopes is None else wanted.scopes,
        actor=Actor(sub=client.id, act=subject.act),
        turn_id=subject.turn_id or wanted.turn_id or uuid4().hex,
        limited_to=dict(person.limited_to) if for_tools else {},
        dry_run=subject.dry_run or wanted.dry_run,
        sign_in=subject.sid,
    )
