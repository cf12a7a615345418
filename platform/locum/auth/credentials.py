"""The tokens of one turn."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from locum.auth.claims import Caller
from locum.auth.client import MAX_AUDIENCES, ExchangesRequest, IdentityClient, Issued
from locum.contract.errors import Forbidden, NotFound, TokenExpired
from locum.contract.skill import Rights
from locum.contract.usage import Usage

MARGIN_SECONDS = 0.5


@dataclass
class Wallet:
    """What one token has been exchanged for. The steps of a turn that a specialist runs at once share it."""

    rights: Rights | None = None
    issued: dict[str, Issued] = field(default_factory=dict, repr=False)
    good_until: dict[str, float] = field(default_factory=dict)
    exchanging: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    wanted: set[str] = field(default_factory=set)
    """The audiences that will go into the next request."""

    def has(self, audience: str) -> bool:
        return time.time() < self.good_until.get(audience, 0)

    def keep(self, audience: str, issued: Issued, asked_at: float) -> None:
        self.issued[audience], self.good_until[audience] = issued, int(asked_at) + issued.expires_in - MARGIN_SECONDS


class Credentials:
    """Exchanges the caller's token once for each audience, or again if that runs out. It ends with the turn."""

    def __init__(
        self,
        identity: IdentityClient,
        caller: Caller,
        turn_id: str,
        *,
        dry_run: bool = False,
        wallet: Wallet | None = None,
    ) -> None:
        self.caller = caller
        self.turn_id = turn_id
        self.dry_run = dry_run or caller.claims.dry_run
        self.usage = Usage()
        """The model calls that have been made with these tokens."""
        self.wanted: Mapping[str, frozenset[str]] = {}
        """For each tool server's audience, the agent's read scopes. The company's provider must be asked for them."""
        self._identity = identity
        self._wallet = wallet or Wallet()

    async def token(self, audience: str) -> str:
        return (await self._exchange(audience)).access_token

    async def scopes(self, audience: str) -> frozenset[str]:
        return frozenset((await self._exchange(audience)).scope.split())

    async def rights(self, and_tokens_for: Collection[str] = ()) -> Rights:
        """Tokens that are about to be needed can come in the same request."""
        wallet = self._wallet
        async with wallet.asking:
            if wallet.rights is None and and_tokens_for:
                await self._together(and_tokens_for)
            wallet.rights = wallet.rights or await self._identity.rights(self.caller.token)
        return wallet.rights

    async def _exchange(self, audience: str) -> Issued:
        wallet = self._wallet
        async with wallet.exchanging[audience]:
            if not wallet.has(audience):
                if time.time() >= self.caller.claims.exp - MARGIN_SECONDS:
                    raise TokenExpired("The token of this turn has expired; please ask again.")
                if not await self._with_its_wave(audience):
                    now = time.time()
                    wallet.keep(audience, await self._fresh(audience), now)
            return wallet.issued[audience]

    async def _with_its_wave(self, audience: str) -> bool:
        """The calls of a wave ask in the same pass of the event loop, and the first to go on asks for them all."""
        wallet = self._wallet
        wallet.wanted.add(audience)
        try:
            await asyncio.sleep(0)
            async with wallet.asking:
                if audience in wallet.wanted and len(wallet.wanted) > 1:
                    wave, wallet.wanted = wallet.wanted, set()
                    await self._together(wave)
        finally:
            wallet.wanted.discard(audience)
        return wallet.has(audience)

    async def _together(self, audiences: Collection[str]) -> None:
        """Whatever this does not bring is asked for alone, which gives the reason for a refusal and has it audited."""
        if self.caller.claims.outside is not None:
            return
        now, some = time.time(), tuple(sorted(audiences)[:MAX_AUDIENCES])
        asked = ExchangesRequest(
            subject_token=self.caller.token, audiences=some, turn_id=self.turn_id, dry_run=self.dry_run
        )
        with suppress(Forbidden, NotFound):
            if found := await self._identity.exchange_all(asked):
                self._wallet.rights = self._wallet.rights or found.rights
                for audience, issued in found.tokens.items():
                    self._wallet.keep(audience, issued, now)

    async def _fresh(self, audience: str) -> Issued:
        if self.caller.claims.outside is None:
            return await self._identity.exchange(self.caller.token, audience, self.turn_id, dry_run=self.dry_run)
        scopes = self.wanted.get(audience, frozenset()) & (await self.rights()).scopes
        return await self._identity.exchange_outside(self.caller.token, audience, scopes)
