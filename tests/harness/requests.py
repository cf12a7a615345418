"""Play requests of several steps against the demo, and judge how each thread ends."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import yaml

from harness.approvals import pending_for
from harness.backends import running_estate
from harness.needs import encoder, shared_data
from harness.recorded import PATIENT
from locum.contract.text import figures_in
from locum.evals.checks import _within
from locum.service.database import Database
from locum_agents.classic_models.demo import DEMO

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def play_all(cases, gateway, folder, jobs):
    """Each case has a user of its own, since the same proposal of one user is one approval."""

    def load(layout):
        with closing(Database(layout.database(DEMO.database))) as database:
            DEMO.load(database, shared_data("classicmodels"))

    encoder()
    settings = yaml.safe_load(DEMO.estate.read_text()) | {"gateway": gateway, "console": {"enabled": False}}
    settings["assistant"] |= PATIENT
    settings["identity"]["token_seconds"] = 900
    settings["users"] |= {case["id"]: {"roles": ["manager"]} for case in cases}
    (folder / "locum.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    with running_estate(folder, folder / "home", prepare=load) as estate, ThreadPoolExecutor(jobs) as pool:
        estate.http.timeout = 900
        return list(pool.map(lambda case: _played(estate, case), cases))


def _played(estate, case):
    results = [estate.ask(message, case["id"], thread_id=case["id"]) for message in case["say"]]
    pending = pending_for(estate, case["id"])
    last, wanted = results[-1], [_dated(each) for each in case["proposals"]]
    figures = set(figures_in(last.message))
    faults = [
        f"lacks {each}"
        for each in case["holds"]
        if not (set(figures_in(each)) <= figures if any(map(str.isdigit, each)) else each in last.message)
    ]
    if len(pending) != len(wanted) or not all(any(_within(each, _sorted(made)) for made in pending) for each in wanted):
        faults.append("other proposals")
    if case["declines"] and not (
        last.verdict == "no" or any(each.reason in ("left_undone", "remark") for each in last.answers)
    ):
        faults.append("does not decline")
    if last.status == "failed" or (last.status == "out_of_scope" and not case["declines"]):
        faults.append(last.status)
    return case | {
        "faults": faults,
        "replies": [each.message for each in results],
        "notices": [note for each in results for note in each.notices],
        "pending": [{"tool": each["tool"], "arguments": each["arguments"]} for each in pending],
        "chat_calls": [each.usage.chat_calls for each in results],
    }


def _dated(proposal):
    today, arguments = datetime.now(UTC).date(), dict(proposal["arguments"])
    if (day := arguments.get("paid_on", "")).startswith(("today", "last:")):
        back = (today.weekday() - DAYS.index(day[5:])) % 7 or 7 if day.startswith("last:") else -int(day[5:] or 0)
        arguments["paid_on"] = (today - timedelta(back)).isoformat()
    return _sorted(proposal | {"arguments": arguments})


def _sorted(action):
    lines = action["arguments"].get("lines")
    ordered = {"lines": sorted(lines, key=lambda line: line["product"])} if lines else {}
    return action | {"arguments": action["arguments"] | ordered}


def load_cases(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
