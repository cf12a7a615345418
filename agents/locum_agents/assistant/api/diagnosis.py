"""The assistant tries its own hops, with the token of whoever runs `locum doctor`."""

import asyncio
from dataclasses import dataclass
from uuid import uuid4

from pydantic import ValidationError

from locum.a2a.card import fetch_card
from locum.auth.claims import Caller
from locum.auth.credentials import Credentials
from locum.contract.diagnosis import DIAGNOSIS_PATH, Check, Diagnosis
from locum.contract.errors import InvalidAnswer, Unavailable
from locum.contract.skill import ListedAgent
from locum.llm.embedder import Embedder
from locum.service.database import Database
from locum.service.diagnosis import SECONDS, database_check, tried
from locum.service.http import RequestError, bearer, refusal
from locum_agents.assistant.api.views import plan_an_example
from locum_agents.assistant.context import Means


@dataclass(frozen=True)
class Doctor:
    database: Database
    means: Means
    embedder: Embedder | None

    async def diagnose(self, caller: Caller) -> Diagnosis:
        credentials = Credentials(self.means.identity, caller, uuid4().hex)
        advice = "Check that the assistant can reach identity."
        checks = [
            await database_check("assistant", self.database),
            await tried("assistant > identity", credentials.rights(), advice),
        ]
        if checks[-1].ok:
            catalogue = await self.means.identity.catalogue()
            others = [self._models(credentials), *(self._agent(each, credentials) for each in catalogue.agents)]
            checks += [check for each in await asyncio.gather(*others) for check in each]
            checks += [
                Check(
                    hop=f"identity > {name}",
                    ok=False,
                    problem="Its card is not pinned.",
                    advice=f"See `locum agents show {name}`.",
                )
                for name in catalogue.missing
            ]
        return Diagnosis(checks=tuple(checks))

    async def _models(self, credentials: Credentials) -> list[Check]:
        checks = []

        async def embed(embedder: Embedder) -> None:
            await embedder.embed(["Hello."], await credentials.token(embedder.audience))

        if self.embedder:
            advice = "Routing is lexical until this works. See the gateway's log, and `gateway.encoder`."
            checks.append(await tried("assistant > encoder", embed(self.embedder), advice))
        if self.means.models.endpoint:
            advice = "Check the model's url and key under `gateway.models`, and that the gateway can reach it."
            checks.append(
                await tried(
                    "assistant > chat model", plan_an_example(self.means, credentials.caller), advice, 10 * SECONDS
                )
            )
        return checks

    async def _agent(self, agent: ListedAgent, credentials: Credentials) -> list[Check]:
        own: list[Check] = []

        async def ask() -> None:
            if agent.foreign:
                await fetch_card(self.means.pool.outside, agent.url)
                return
            headers = bearer(await credentials.token(agent.audience))
            try:
                reply = await self.means.pool.client.post(
                    agent.url + DIAGNOSIS_PATH, headers=headers, timeout=2 * SECONDS
                )
                if not reply.is_success:
                    raise refusal(reply)
                own.extend(Diagnosis.model_validate_json(reply.content).checks[:100])
            except RequestError:
                raise Unavailable(f"{agent.name} could not be reached.") from None
            except ValidationError:
                raise InvalidAnswer(f"The reply of {agent.name} cannot be read.") from None

        advice = f"Check that {agent.name} runs, that the assistant can reach it, and that it can reach identity."
        return [await tried(f"assistant > {agent.name}", ask(), advice, 2 * SECONDS), *own]
