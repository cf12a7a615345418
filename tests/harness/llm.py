"""Estates whose gateway stands in front of a scripted model."""

from contextlib import closing, contextmanager
from dataclasses import dataclass

import openai
import yaml

from harness.backends import DEFAULT, running_estate
from harness.needs import encoder
from harness.tokens import issued, through_assistant
from locum import Answer, Specialist, Turn
from locum.service.database import Database
from locum.testing import EstateClient, ScriptedModel, scripted_model
from locum_agents.classic_models.demo import DEMO

HI = [{"role": "user", "content": "hi"}]

poet = Specialist("poet", "Verse.")


@poet.skill(
    scope="verse:read",
    examples=["compose a verse about {subject}", "rhyme something with {subject}", "a verse on {subject}"],
)
async def compose(turn: Turn, subject: str) -> Answer:
    """A verse, drafted and then streamed."""
    draft = await turn.model(temperature=0.2).ainvoke(f"Draft a verse about {subject}.")
    return Answer.tell("".join([chunk.text async for chunk in turn.model().astream(f"Polish: {draft.text}")]))


@dataclass
class Llm:
    estate: EstateClient
    model: ScriptedModel

    def token(self, user="ada", agent="assistant", turn_id=""):
        person = self.estate.token(user, "assistant")
        subject = person if agent == "assistant" else through_assistant(self.estate, user, agent, turn_id=turn_id)
        return issued(self.estate.exchange(agent, subject, "llm", turn_id=turn_id))

    def chat(self, token=None, **body):
        body = {"model": "chat", "messages": HI, **body}
        return self.estate.send("POST", "gateway", "/v1/chat/completions", token or self.token(), json=body)

    def says_to(self, text, **body):
        return self.chat(messages=[{"role": "user", "content": text}], **body)

    def client(self, **who):
        return openai.OpenAI(base_url=self.estate.url("gateway") + "/v1", api_key=self.token(**who), max_retries=0)

    def usage(self, **query):
        return self.estate.send("GET", "gateway", "/v1/usage", self.estate.token("boss", "llm"), params=query).json()


def estate_file(folder, gateway, **sections):
    estate = {
        "name": "llm",
        "development": True,
        "gateway": {"encoder": {"folder": "none"}, **gateway},
        "assistant": {"routing": "matcher"},
        "scopes": {"verse:read": "Verse."},
        "roles": {"reader": {"scopes": ["verse:read"]}, "boss": {"scopes": ["locum:usage"]}},
        "users": {name: {"roles": ["reader"]} for name in ("ada", "bo", "cy", "di")} | {"boss": {"roles": ["boss"]}},
        "agents": {"poet": {"app": "harness.llm:poet", "scopes": ["verse:read"], **sections.pop("poet", {})}},
    }
    (folder / "locum.yaml").write_text(yaml.safe_dump(estate | sections, sort_keys=False))
    return folder / "locum.yaml"


def alias(url, *names, **settings):
    return {"upstreams": [{"url": url, "model": name, **settings} for name in names or ["big"]]}


@contextmanager
def llm_estate(folder, gateway=lambda _url: {}, backend=DEFAULT, **sections):
    """`gateway` is given the model's URL. The alias `chat` costs 1,000 and 2,000 for a million tokens."""
    with scripted_model() as model:
        settings = {"models": {"chat": alias(model.url, price={"input": 1000, "output": 2000})}} | gateway(model.url)
        with running_estate(estate_file(folder, settings, **sections), folder / "home", backend=backend) as estate:
            yield Llm(estate, model)


def demo_with_model(folder, url, data=None, **assistant):
    def load(layout):
        with closing(Database(layout.database(DEMO.database))) as database:
            DEMO.load(database, data)

    encoder()
    estate = yaml.safe_load(DEMO.estate.read_text())
    estate["assistant"] |= assistant
    estate["agents"]["support"]["models"] = []  # So that the script is the assistant's alone.
    estate["gateway"] = {"models": {"chat": alias(url, retries=0)}, "breaker": {"failures": 1000}}
    (folder / "locum.yaml").write_text(yaml.safe_dump(estate, sort_keys=False))
    return running_estate(folder, folder / "home", prepare=load)
