import json
import os

from prometheus_client.parser import text_string_to_metric_families

from harness.approvals import proposed
from harness.collector import collector
from harness.command import locum, locum_json, started
from harness.llm import alias, estate_file
from harness.needs import ROOT
from harness.waiting import eventually
from locum.testing import scripted_model


def samples(estate, service):
    families = text_string_to_metric_families(estate.send("GET", service, "/metrics").text)
    return [sample for family in families for sample in family.samples]


def test_no_request_can_add_a_series(bank, account):
    def series(word):
        for service in ("assistant", "identity", "teller"):
            for path in (f"/{word}", f"/v1/threads/{word}", f"/v1/approvals/{word}", f"/a2a/rest/tasks/{word}"):
                bank.send("GET", service, path)
        return [json.dumps(each.labels) for name in ("assistant", "identity", "teller") for each in samples(bank, name)]

    proposed(bank, f"deposit 5 into {account}")
    labels = series("unheard")
    assert [each for each in labels if "unheard" in each or "ada" in each.replace("metadata", "")] == []
    assert any('"/v1/threads/{thread_id}"' in each for each in labels)
    pending = [each.value for each in samples(bank, "identity") if each.labels == {"state": "pending"}]
    assert pending[0] >= 1


def test_content_is_traced_by_opt_in_and_never_a_token(tmp_path):
    with collector() as (environment, spans), scripted_model() as model:
        environment |= {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true", "PYTHONPATH": str(ROOT / "tests")}
        file = estate_file(tmp_path, {"models": {"chat": alias(model.url)}})
        with started(tmp_path / "home", "up", file, env=os.environ | environment) as estate:
            model.says("A draft.")
            model.says("The verse.")
            estate.ask(f"compose a verse about rain {estate.token('ada', 'assistant')}")
            [turn] = eventually(lambda: [span for span in spans if span.name == "invoke_agent assistant"])
    chats = [span.attributes for span in spans if span.name == "chat chat" and span.trace == turn.trace]
    replies = [
        json.loads(each["gen_ai.output.messages"])[0]["parts"][0]["content"] for each in (*chats, turn.attributes)
    ]
    assert replies == ["A draft.", "The verse.", "The verse."]
    assert "about rain" in turn.attributes["gen_ai.input.messages"]
    assert not [span.name for span in spans if "eyJ" in span.whole]


def test_doctor_names_what_is_wrong_and_what_to_do(vault, tmp_path):
    done = locum("doctor", "--home", vault.home.path)
    assert done.returncode == 1
    assert "ok      assistant > identity\n" in done.stdout
    assert (
        "FAILED  identity > teller\n        Its card is not pinned.\n        See `locum agents show teller`."
        in done.stdout
    )
    assert "FAILED  assistant > encoder" in done.stdout
    assert "start one with `locum demo`" in locum_json("doctor", "--home", tmp_path)["checks"][0]["problem"]
