"""A specialist learns its place in the estate from identity, so that an admin's change needs no restart."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from starlette.requests import Request

from locum.auth.claims import Caller, Claims, unverified
from locum.auth.client import IdentityClient
from locum.auth.provider import Provider
from locum.auth.verifier import Verifier, bearer_token
from locum.contract.errors import InvalidClient
from locum.contract.skill import SkillSchema
from locum.estate.config.limits import Limits
from locum.estate.registration import Registration
from locum.llm.embedder import Embedder
from locum.routing.router import Router
from locum.routing.target import Target
from locum.service.http import Pool
from locum.service.seal import Seal

LOOK_AGAIN_SECONDS = 1


@dataclass(frozen=True)
class Workplace:
    registration: Registration
    verifier: Verifier
    router: Router
    records: dict[str, dict[str, tuple[str, ...]]] = field(default_factory=dict)


class Workplaces:
    def __init__(
        self, provider: Provider, identity: IdentityClient, pool: Pool, skills: Sequence[SkillSchema], limits: Limits
    ) -> None:
        self._limits = limits
        self._provider = provider
        self._identity = identity
        self._pool = pool
        self._skills = skills
        self._current: Workplace | None = None
        self._looked_at = 0.0
        self._refusal: str | None = None
        self._fetching = asyncio.Lock()

    async def caller(self, request: Request) -> Caller:
        token, place = bearer_token(request, "of this agent"), self._current or await self.latest()
        # Its audience may have changed. A stranger's token must not turn into a flood of fetches, though.
        if unverified(token).get("aud") != place.registration.audience:
            if asyncio.get_running_loop().time() > self._looked_at + LOOK_AGAIN_SECONDS:
                place = await self.latest()
            elif self._refusal:
                raise InvalidClient(self._refusal)
        return await place.verifier.verify(token)

    async def at(self, claims: Claims) -> Workplace:
        """As of a token's issue, or later. Identity's tokens name the registry's revision."""
        place = self._current
        fresh = place and claims.registry is not None and claims.registry <= place.registration.revision
        return place if place and fresh else await self.latest()

    async def seal(self) -> Seal:
        return Seal((self._current or await self.latest()).registration.sealing_secret)

    async def latest(self) -> Workplace:
        self._looked_at = asyncio.get_running_loop().time()
        try:
            registration = await self._identity.registration()
        except InvalidClient as error:
            self._refusal = error.message
            raise
        self._refusal = None
        async with self._fetching:
            old = self._current
            if old is None or old.registration.revision != registration.revision:
                same = old if old and old.registration.audience == registration.audience else None
                verifier = (
                    same.verifier if same else Verifier(self._provider, registration.audience, limits=self._limits)
                )
                same = old if old and old.registration.embeddings == registration.embeddings else None
                router = same.router if same else self._router(registration)
                old = self._current = Workplace(registration, verifier, router)
        return old

    def _router(self, registration: Registration) -> Router:
        embedder = Embedder(self._pool.client, registration.embeddings) if registration.embeddings else None
        return Router([Target.of_skill(each.name, each) for each in self._skills], embedder, self._identity)
