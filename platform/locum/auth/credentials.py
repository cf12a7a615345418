"""The tokens of one turn."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping

from locum.auth.claims import Caller
from locum.auth.client import IdentityClient, Issued
from locum.contract.errors import TokenExpired
from locum.contract.skill import Rights
from locum.contract.usage import Usage

MARGIN_SECONDS = 0.5


class Credentials:
    """Exchanges the caller's token once for each audience, or again if that runs out. It ends with the turn."""

    def __init__(self, identity: IdentityClient, caller: Caller, turn_id: str, *, dry_run: bool = False) -> None:
        self.caller = caller
        self.turn_id = turn_id
        self.dry_run = dry_run or caller.claims.dry_run
        self.usage = Usage()
        """The model calls that have been made with these tokens."""
        self.wanted: Mapping[str, frozenset[str]] = {}
        """For each tool server's audience, the agent's read scopes. The company's provider must be asked for them."""
        self._identity = identity
        self._rights: Rights | None = None
        self._good_until: dict[str, float] = {}
        self._issued: dict[str, Issued] = {}
        self._exchanging: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def token(self, audience: str) -> str:
        return (await self._exchange(audience)).access_token

    async def scopes(self, audience: str) -> frozenset[str]:
        return frozenset((await self._exchange(audience)).scope.split())

    async def rights(self) -> Rights:
        self._rights = self._rights or await self._identity.rights(self.caller.token)
        return self._rights

    async def _exchange(self, audience: str) -> Issued:
        async with self._exchanging[audience]:
            now = time.time()
            if now >= self._good_until.get(audience, 0):
                if now >= self.caller.claims.exp - MARGIN_SECONDS:
                    raise TokenExpired("The token of this turn has expired; please ask again.")
                self._issued[audience] = await self._fresh(audience)
                self._good_until[audience] = int(now) + self._issued[audience].expires_in - MARGIN_SECONDS
            return self._issued[audience]

    async def _fresh(self, audience: str) -> Issued:
        if self.caller.claims.outside is None:
            return await self._identity.exchange(self.caller.token, audience, self.turn_id, dry_run=self.dry_run)
        scopes = self.wanted.get(audience, frozenset()) & (await self.rights()).scopes
        return await self._identity.exchange_outside(self.caller.token, audience, scopes)
