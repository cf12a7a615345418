"""Who is calling, and which aliases they may use."""

from locum.auth.claims import Claims
from locum.estate.gateway import CHAT_ALIAS, DEFAULT_ALIAS
from locum.estate.model import Estate
from locum.service.openai_errors import Refusal
from locum_gateway.call import Call


class Access:
    def __init__(self, estate: Estate) -> None:
        self._estate = estate
        self._agents = {client_id: name for name, client_id in estate.client_ids.items() if name != "console"}
        self._entries = estate.model_users

    def call(self, claims: Claims, model: str) -> Call:
        # Without `act`, the client is the agent if it is one. It is never taken for the person.
        client = claims.act.sub if claims.act else claims.client_id
        agent = self._agents.get(client, client if claims.act or claims.service else None)
        return Call(None if claims.service else claims.sub, agent, claims.turn_id, model)

    def aliases(self, agent: str | None) -> list[str]:
        entry = self._entries.get(agent or "")
        return [
            alias for alias in self._estate.gateway.models if not entry or entry.models is None or alias in entry.models
        ]

    def alias(self, agent: str | None, asked: str) -> str:
        allowed = self.aliases(agent)
        if asked == DEFAULT_ALIAS:
            own = self._estate.default_model(agent) if agent in self._entries and not self._estate.llm else None
            asked = own or (CHAT_ALIAS if CHAT_ALIAS in allowed else next(iter(allowed), CHAT_ALIAS))
        if asked in allowed:
            return asked
        advice = f"choose from {', '.join(allowed)}" if allowed else "it has no chat model"
        if asked in self._estate.gateway.models:
            raise Refusal(403, "model_not_allowed", f"{agent} may not use {asked}; {advice}.", param="model")
        if not self._estate.gateway.models:
            advice = "add one under gateway.models, or start the estate with --model-url and --model"
        raise Refusal(404, "model_not_found", f"There is no such chat model; {advice}.", param="model")
