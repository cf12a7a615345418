"""A company's own LLM endpoint in place of the gateway's chat."""

from pathlib import Path

import pytest
import trustme
import yaml

from harness.backends import running_estate
from harness.llm import alias, estate_file
from harness.needs import encoder
from harness.tokens import claims_of
from locum.estate.file import load_estate
from locum.estate.home import Home
from locum.launch.layout import Layout
from locum.launch.supervisor import environment_of
from locum.testing import scripted_model
from locum_agents.classic_models.demo import DEMO


@pytest.fixture
def outside(tmp_path):
    """Chat only, under a path prefix, with a certificate from a private CA."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    with scripted_model(prefix="/llm/v1", certificate=tmp_path / "server.pem") as model:
        yield model
        model.reset()


def demo_with(folder: Path, model, **sections):
    estate = yaml.safe_load(DEMO.estate.read_text()) | sections
    estate["llm"] = {"url": model.url, "audience": "corp-llm", "model": "corp-large"}
    estate["assistant"] |= {"routing": "matcher", "compose": "model"}
    estate["agents"]["poet"] = {"app": "harness.llm:poet", "scopes": ["verse:read"]}
    estate["scopes"]["verse:read"] = "Verse."
    estate["roles"]["rep"]["scopes"].append("verse:read")
    (folder / "locum.yaml").write_text(yaml.safe_dump(estate, sort_keys=False))
    return running_estate(folder, folder / "home")


@pytest.mark.parametrize("ours", [True, False])
def test_the_demo_runs_against_it_with_our_gateway_for_embeddings_or_with_none(tmp_path, outside, ours):
    encoder()
    outside.says("It is cancelled, although the stock is there.")
    outside.says("A draft.")
    outside.says("A verse.")
    with demo_with(tmp_path, outside, trusted_cas=["ca.pem"], gateway={"enabled": ours}) as estate:
        assert ("gateway" in estate.record.services) == ours
        check, verse = estate.ask("can we ship order 10248?"), estate.ask("compose a verse about Clun")
    assert (check.verdict, check.usage.embedding_calls, bool(check.notices)) == ("no", ours, not ours)
    assert check.message == "No. It is cancelled, although the stock is there."
    assert (verse.message, verse.usage.chat_calls) == ("A verse.", 2)
    sent = outside.received[1]
    claims = claims_of(sent.headers["authorization"])
    assert (sent.body["model"], sent.url) == ("corp-large", outside.url + "/chat/completions")
    assert (claims["aud"], claims["sub"], claims["act"]["sub"], claims["turn_id"]) == (
        "corp-llm",
        "rep",
        "poet",
        verse.turn_id,
    )


def test_its_certificate_is_checked(tmp_path, outside):
    with demo_with(tmp_path, outside, gateway={"enabled": False}) as estate:
        assert estate.ask("compose a verse about Clun").answers[0].error.code == "model_unavailable"


def test_only_the_gateways_process_is_given_the_keys(tmp_path, monkeypatch):
    names = {"MODEL_KEY", "HOOK_KEY", "LIMITS"}
    for name in names:
        monkeypatch.setenv(name, "x")
    hook = {"url": "https://b.test", "action": "flag", "key_env": "HOOK_KEY"}
    settings = {
        "models": {"chat": alias("https://a.test", key_env="MODEL_KEY")},
        "guards": {"webhook": hook},
        "limits_url_env": "LIMITS",
    }
    layout = Layout(load_estate(estate_file(tmp_path, settings)), Home.at(tmp_path), 9000)
    given = {service: names & set(environment_of(layout, service)) for service in layout.ports}
    assert given == {"console": set(), "identity": set(), "gateway": names, "assistant": set(), "poet": set()}
