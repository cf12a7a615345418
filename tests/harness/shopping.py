"""Play tau2-bench's retail tasks against the retail example, with one model as both the planner and the customer."""

from contextlib import closing

import yaml

from harness.needs import encoder, shared_data
from harness.recorded import PATIENT
from locum.cli.commands.evals import play_evals
from locum.evals.conversations import EvalFile
from locum.service.database import Database
from locum.testing import running_estate
from locum_agents.retail.seed import DEMO
from locum_agents.retail.tasks import convert


def play_tasks(places, gateway, folder, jobs):
    def load(layout):
        with closing(Database(layout.database(DEMO.database))) as database:
            DEMO.load(database, shared_data("retail"))

    encoder()
    own = {"gateway": gateway, "console": {"enabled": False}, "assistant": PATIENT, "identity": {"token_seconds": 900}}
    (folder / "locum.yaml").write_text(yaml.safe_dump(yaml.safe_load(DEMO.estate.read_text()) | own, sort_keys=False))
    tasks = convert(shared_data("retail"))
    evals = EvalFile.model_validate(tasks | {"conversations": dict(list(tasks["conversations"].items())[places])})
    with running_estate(folder, folder / "home", prepare=load):
        return play_evals(folder / "home", evals, jobs=jobs)
