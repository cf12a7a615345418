import pytest

from locum import LocumError
from locum.contract.errors import InvalidEstate
from locum.estate.addresses import assign_addresses
from locum.estate.file import load_estate
from locum.evals.conversations import load_evals
from locum_agents.classic_models.demo import DEMO


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "locum.yaml").write_bytes(text.encode(encoding))
    return load_estate(tmp_path).estate


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: an estate is a mapping of settings, starting with `name:`."),
        ("name: a\nagnets: {}", "line 2: agnets: there is no such setting; did you mean agents?"),
        ("name: a\nusers:\n\tada: {}", "line 3: this is not valid YAML (indent with spaces, not tabs)."),
        ("name: a\nname: b", "line 2: name is given twice; keep one."),
        ("name: a\nversion: 2", "line 2: version: this release of Locum reads version 1."),
        (
            "name: a\nroles: {rep: {}}\nusers:\n  ada: {roles: [repp]}",
            "repp is not listed under roles; did you mean rep?",
        ),
        ("name: a\nusers:\n  ada: {roles: rep}", "line 3: users.ada.roles: it must be a list, such as [one, two]."),
        ("name: a\nagents:\n  desk: {}", "give app (to run it here) or url (if it runs elsewhere)."),
        ("name: a\nagents:\n  desk: {url: 'ftp://x'}", "it must be an http:// or https:// URL."),
        ("name: a\nroles: {m: {limited_to: [team]}}\nusers: {ada: {roles: [m]}}", "needs the attribute team."),
        ("name: a\nx: &x [*x]", "nests too deeply, or holds an alias to itself."),
        ("name: !!python/object/apply:os.getcwd []", "line 1: name: it must be text."),
    ],
)
def test_a_wrong_file_gets_one_sentence(tmp_path, text, message):
    with pytest.raises(InvalidEstate) as refused:
        load(tmp_path, text)
    assert refused.value.message.startswith(str(tmp_path / "locum.yaml"))
    assert refused.value.message.endswith(message)
    assert "\n" not in refused.value.message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(tmp_path, encoding):
    assert load(tmp_path, DEMO.estate.read_text().replace("\n", "\r\n"), encoding) == load_estate(DEMO.estate).estate


def test_text_that_looks_like_something_else_stays_text(tmp_path):
    estate = load(tmp_path, "name: a\nusers:\n  no: {attributes: {country: NO, code: 0141, version: 1.10}}")
    assert estate.users["no"].attributes == {"country": "NO", "code": "0141", "version": "1.10"}


def test_a_service_with_a_loopback_url_keeps_its_port_and_prefix(tmp_path):
    addresses = assign_addresses(load(tmp_path, "name: a\ngateway: {url: 'http://127.0.0.1:9100/llm/'}"), 8000)
    assert {name: each.local_url for name, each in addresses.items()} == {
        "console": "http://127.0.0.1:8000",
        "identity": "http://127.0.0.1:8001",
        "gateway": "http://127.0.0.1:9100/llm",
        "assistant": "http://127.0.0.1:8003",
    }


def test_variables_fill_values_and_can_add_no_setting(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTE", "x\ndevelopment: true")
    monkeypatch.setenv("LIFE", "60")
    text = "name: ${UNSET_NAME:-town}\nidentity:\n  token_seconds: ${LIFE}\nscopes:\n  a: ${NOTE} $${KEPT} $5\n"
    (tmp_path / "locum.yaml").write_text(text)
    estate = load_estate(tmp_path).estate
    assert (estate.name, estate.identity.token_seconds, estate.development) == ("town", 60, False)
    assert estate.scopes["a"].description == "x\ndevelopment: true ${KEPT} $5"
    (tmp_path / "locum.yaml").write_text(text.replace("{LIFE}", "{LIFF}"))
    with pytest.raises(InvalidEstate, match=r"line 3: .*LIFF is not set; did you mean LIFE\?"):
        load_estate(tmp_path)


def test_a_no_break_space_is_named(tmp_path):
    with pytest.raises(LocumError, match="it has a no-break space"):
        load(tmp_path, "name:\u00a0a\ndevelopment: true\n")


def test_an_eval_file_reads_the_same_from_windows_and_with_an_unquoted_no(tmp_path):
    text = "conversations:\n  a:\n    turns:\n      - say: no\n        expect: {verdict: no}\n"
    (tmp_path / "evals.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    [turn] = load_evals(tmp_path / "evals.yaml").conversations["a"].turns
    assert (turn.say, turn.expect.verdict) == ("no", "no")
