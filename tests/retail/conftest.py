import os
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest
import yaml
from a2a.types import Task
from google.protobuf.json_format import ParseDict

from harness.backends import DEFAULT, database_url, run_sql, running_estate
from harness.llm import alias
from harness.tokens import through_assistant
from harness.wire import message, rpc
from locum.a2a.wire import TURN_KEY, read_reply
from locum.cli.commands.evals import play_evals
from locum.evals.conversations import EvalFile
from locum.service.database import Database
from locum.testing import EstateClient, ScriptedModel, scripted_model
from locum_agents.retail.seed import DEMO


@dataclass
class Shop:
    estate: EstateClient
    model: ScriptedModel
    database_url: str | None

    @property
    def environment(self):
        return os.environ | ({"LOCUM_DATABASE_URL": self.database_url} if self.database_url else {})

    def call(self, user, skill, offset=0, **arguments):
        token = through_assistant(self.estate, user, "shop")
        sent = message("", skill, arguments, metadata={TURN_KEY: {"offset": offset}})
        task = rpc(self.estate, "shop", token, "SendMessage", sent).json()["result"]["task"]
        return read_reply(ParseDict(task, Task()), "shop")

    def do(self, user, skill, **arguments):
        """The approval, once it has ended."""
        reply = self.call(user, skill, **arguments)
        assert reply.approval_id, reply.message
        return self.estate.approve(reply.approval_id, user)

    def play(self, conversations, player, owner="customer", **options):
        evals = EvalFile.model_validate({"owner": owner, "conversations": conversations})
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LOCUM_DATABASE_URL", self.database_url) if self.database_url else None
            return play_evals(self.estate.home.path, evals, player=player, **options)

    def rows(self):
        return run_sql(self.estate, "databases/shop", "SELECT customer, body FROM accounts ORDER BY customer")


@pytest.fixture(scope="session")
def open_shop(tmp_path_factory):
    """The retail example, routed by words alone. Its chat model is there for the player."""

    @contextmanager
    def start(data=None, backend=DEFAULT):
        def load(layout):
            with closing(Database(layout.database(DEMO.database))) as database:
                DEMO.load(database, data)

        folder, settings = tmp_path_factory.mktemp("retail"), yaml.safe_load(DEMO.estate.read_text())
        with scripted_model() as model:
            own = {name: {"roles": ["customer"], "attributes": {"customer": name}} for name in ("nora", "theo")}
            settings |= {
                "users": own | settings["users"],
                "console": {"enabled": False},
                "assistant": {"routing": "matcher", "models": []},
                "gateway": {"encoder": {"folder": "none"}, "models": {"chat": alias(model.url, retries=0)}},
            }
            settings["agents"]["shop"]["models"] = []
            (folder / "locum.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
            with running_estate(folder, folder / "home", backend=backend, prepare=load) as estate:
                yield Shop(estate, model, database_url(folder, folder / "home", backend))

    return start


@pytest.fixture(scope="session")
def store(open_shop):
    """On the invented data."""
    with open_shop() as shop:
        yield shop
