"""`locum import`. The tutorial's test takes an MCP server and a FastAPI service from here to an approved write."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from harness.backends import running_estate
from harness.command import locum, locum_json
from harness.needs import ROOT
from harness.servers import installed
from locum.estate.file import load_estate
from locum.testing import scripted_model

TICKET = {"type": "object", "properties": {"id": {"type": "integer"}, "state": {"type": "string"}, "password": {}}}
ID = {"parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}]}
SPEC = {
    "openapi": "3.1.0",
    "info": {"title": "Help desk", "description": "Costs ${HOME}."},
    "servers": [{"url": "https://{region}.desk.test/v1", "variables": {"region": {"default": "eu"}}}],
    "security": [{"key": []}],
    "components": {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}},
    "paths": {
        "/tickets/{id}": ID
        | {
            "get": {
                "operationId": "getTicket",
                "responses": {"200": {"content": {"application/json": {"schema": TICKET}}}},
            }
        },
        "/tickets/{id}/lock": ID
        | {"post": {"operationId": "lockTicket", "requestBody": {"content": {"application/json": {"schema": TICKET}}}}},
        "/tickets/search": {"post": {"operationId": "searchTickets"}},
        "/files": {"post": {"operationId": "upload", "requestBody": {"content": {"image/png": {}}}}},
    },
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "api.json").write_text(json.dumps(SPEC))
    monkeypatch.setenv("LOCUM_HOME", str(tmp_path / "home"))
    return tmp_path


def imported(folder, *arguments):
    return locum_json("import", *arguments, cwd=folder)


def test_an_api_is_listed_and_then_becomes_a_specialist_whose_doubts_are_reported(folder):
    listed = imported(folder, "openapi", "api.json")["operations"]
    assert ([each["writes"] for each in listed], (folder / "locum.yaml").exists()) == ([False, True, True, True], False)
    report = " ".join(imported(folder, "openapi", "api.json", "--pick", "*")["to_check"])
    for doubt in ("POST /files is refused, since its body is image/png", "--read: search_tickets", "HELP_DESK_TOKEN"):
        assert doubt in report
    estate = load_estate(folder).estate
    server, agent = estate.tool_servers["help-desk-tools"], estate.agents["help-desk"]
    assert (server.url, server.token_header, agent.description) == (
        "https://eu.desk.test/v1",
        "X-Key",
        "Costs ${HOME}.",
    )
    assert (server.writes["lock_ticket"].record, server.writes["lock_ticket"].masked) == ("get_ticket", ("password",))
    assert (list(agent.skills["get_ticket"].facts), list(server.reads)) == (["id", "state"], ["get_ticket"])


def test_an_import_that_fails_leaves_the_file_as_it_was_and_one_that_works_keeps_its_comments(folder):
    (file := folder / "locum.yaml").write_text(before := "# Ours.\nname: a\nroles: {clerk: {}}  # All of us.\n")
    for wrong, told in (
        ("--pick upload", "image/png"),
        ("--pick get_tiket", "get_ticket?"),
        ("--pick 2 --approver boss", "boss"),
    ):
        assert told in imported(folder, "openapi", "api.json", *wrong.split())["error"]["message"]
    assert (file.read_text(), sorted(each.name for each in folder.iterdir())) == (before, ["api.json", "locum.yaml"])
    assert "Nobody can use it" in str(imported(folder, "openapi", "api.json", "--read", "searchTickets")["to_check"])
    assert (
        file.read_text().startswith(before),
        list(load_estate(file).estate.tool_servers["help-desk-tools"].reads),
    ) == (True, ["search_tickets"])


def test_a_chat_model_drafts_the_examples_through_a_gateway(folder):
    drafts = ["how is ticket {id} doing", "any news on {id}", "what happened to {id}", "who has {nothing}"]
    with scripted_model() as model:
        model.says(f"```json\n{json.dumps({'get_ticket': drafts})}\n```")
        imported(folder, "openapi", "api.json", "--pick", "1", "--model-url", model.url, "--model", "m")
    assert load_estate(folder).estate.agents["help-desk"].skills["get_ticket"].examples == (
        *drafts[:3],
        "get ticket {id}",
    )


def test_a_skill_folder_is_taken_with_the_tools_that_the_estate_has(folder):
    imported(folder, "openapi", "api.json", "--pick", "*ticket")
    (folder / "triage/scripts").mkdir(parents=True)
    (folder / "triage/scripts/run.py").touch()
    front = (
        "name: ticket-triage\ndescription: Sort out a ticket.\nallowed-tools: get_ticket lock_ticket Bash(git add:*)"
    )
    (folder / "triage/SKILL.md").write_text(f"---\n{front}\n---\nLook first.")
    report = " ".join(imported(folder, "skill", "triage")["to_check"])
    assert ("Bash(git add:*)" in report, "scripts/run.py" in report) == (True, True)
    agent = load_estate(folder).estate.agents["ticket-triage"]
    assert (agent.scopes, len(agent.skills["ticket_triage"].tools)) == (("help-desk:read", "help-desk:write"), 2)


def test_a_workflow_becomes_a_playbook_whose_write_does_not_walk_past_a_no(folder):
    shutil.copy(ROOT / "tests/harness/locker_server.py", folder / "lockers.py")
    locum(
        "import",
        "mcp",
        "--name",
        "gym",
        "--read",
        "get_locker",
        "--pick",
        "lock",
        "--",
        "python",
        "lockers.py",
        cwd=folder,
    )
    settings = yaml.safe_load((folder / "locum.yaml").read_text())
    settings["agents"]["gym"]["skills"]["get_locker"] |= {"facts": ["locker", "state"], "verdict": "state == 'open'"}
    (folder / "locum.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    steps = [
        {
            "id": "look-up",
            "agent": "gym",
            "skill": "get_locker",
            "input": {"locker": "{{ inputs.locker }}"},
            "retries": 2,
        },
        {
            "id": "shut",
            "action": "lock",
            "dependsOn": ["look-up"],
            "input": {"locker": "${steps.look-up.output.locker}"},
        },
    ]
    (folder / "flow.json").write_text(json.dumps([steps[0], steps[1] | {"if": "always()"}]))
    assert "has `if`" in imported(folder, "workflow", "flow.json")["error"]["message"]
    (folder / "flow.json").write_text(json.dumps({"name": "Evening round", "steps": steps}))
    assert "retries" in str(imported(folder, "workflow", "flow.json")["to_check"])
    with running_estate(folder / "locum.yaml", folder / "home") as estate:
        results = [estate.ask(f"evening round for locker {each}") for each in ("A1", "B2")]
    assert [any(answer.approval_id for answer in each.answers) for each in results] == [True, False]


@pytest.mark.parametrize(
    ("name", "count", "refused"),
    [
        ("3.0/json/petstore", 20, ["upload_file"]),
        ("3.0/json/uspto", 3, []),
        ("3.1/json/train-travel", 7, []),
        ("3.1/json/readme", 54, []),
    ],
)
def test_a_public_file_is_imported_with_each_operation_taken_or_refused_by_name(folder, name, count, refused):
    source = Path(installed("node/node_modules/@readme/oas-examples"), f"{name}.json")
    listed = imported(folder, "openapi", source)["operations"]
    assert "files" in imported(folder, "openapi", source, "--name", "it", "--pick", "*")
    taken = load_estate(folder).estate.tool_servers["it-tools"].declared
    assert (len(listed), [each["name"] for each in listed if each["name"] not in taken]) == (count, refused)
