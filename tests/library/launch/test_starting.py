"""Outside development, a service starts only when it is safe."""

import os
import ssl
from contextlib import closing

import httpx
import pytest
import trustme

from harness.approvals import bank_file
from harness.backends import server
from harness.command import locum_json
from harness.needs import ROOT
from harness.servers import listening
from locum import LocumError
from locum.estate.addresses import Placement
from locum.estate.file import load_estate
from locum.estate.home import Home, derive_secret
from locum.estate.secrets import find_secret
from locum.launch.layout import Layout
from locum.launch.supervisor import environment_of
from locum.service.database import Database
from locum.testing import free_ports

APART = Placement(service_url="https://{service}.inside", public_url="https://{service}.example.com")


def layout(folder, settings="", placement=None):
    (folder / "locum.yaml").write_text(f"name: live\ngateway: {{encoder: {{folder: none}}}}\n{settings}")
    return Layout(load_estate(folder), Home.at(folder / "home"), 8700, placement or Placement())


@pytest.mark.parametrize(
    ("settings", "placement"),
    [
        ("identity: {url: 'http://id.example.com'}", {}),
        ("agents: {far: {url: 'http://far.example.com'}}", {}),
        ("llm: {url: 'http://llm.example.com/v1', audience: models, model: big}", {}),
        ("", {"service_url": "http://{service}:8080", "public_url": "https://{service}.example.com"}),
    ],
)
def test_plain_http_is_refused_unless_the_network_is_declared_trusted(tmp_path, settings, placement):
    with pytest.raises(LocumError, match="is plain HTTP; use https, or declare the network trusted"):
        layout(tmp_path, settings, Placement(**placement)).setup("gateway")
    assert layout(tmp_path, settings, Placement(**placement, trusted_network=True)).setup("gateway")
    for allowing in ("trusted_network", "development"):
        assert layout(tmp_path, f"{settings}\n{allowing}: true", Placement(**placement)).setup("gateway")


def test_it_does_not_listen_to_the_network_in_plain_http(tmp_path):
    layout(tmp_path)
    refused = locum_json("serve", "gateway", "--listen", "192.0.2.1:8080", cwd=tmp_path)
    assert "give --certificate" in refused["error"]["message"]


@pytest.mark.parametrize(
    ("name", "variable"), [("identity", "LOCUM_ROOT_SECRET"), ("assistant", "LOCUM_CLIENT_SECRET")]
)
def test_a_deployed_service_makes_up_no_secret(tmp_path, monkeypatch, name, variable):
    with pytest.raises(LocumError, match=f"{name} needs {variable}"):
        layout(tmp_path, placement=APART).setup(name, alone=True)
    monkeypatch.setenv(variable, "s" * 32)
    setup = layout(tmp_path, placement=APART).setup(name, alone=True)
    assert (setup.secret, setup.issuer, (tmp_path / "home").exists()) == (
        "s" * 32,
        "https://identity.example.com",
        False,
    )
    assert setup.member.inner_urls[setup.issuer] == "https://identity.inside"


def test_a_secret_comes_from_a_variable_a_file_or_a_folder(tmp_path, monkeypatch):
    (tmp_path / "A_KEY").write_text("from the folder\n")
    (tmp_path / "named").write_bytes(b"\xef\xbb\xbffrom a file\r\n")
    assert find_secret("A_KEY") is None
    for variable, value, found in (
        ("LOCUM_SECRETS_DIR", tmp_path, "from the folder"),
        ("A_KEY_FILE", tmp_path / "named", "from a file"),
        ("A_KEY", "from the variable", "from the variable"),
    ):
        monkeypatch.setenv(variable, str(value))
        assert find_secret("A_KEY") == found
    monkeypatch.setenv("B_KEY_FILE", str(tmp_path / "missing"))
    with pytest.raises(LocumError, match="missing, which should hold B_KEY, cannot be read"):
        find_secret("B_KEY")


def test_a_split_service_is_given_only_its_own_database_and_not_the_root_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCUM_ROOT_SECRET", "r" * 32)
    split = layout(tmp_path, placement=Placement(database_url="postgresql://{service}@db/{database}"))
    given = environment_of(split, "assistant")
    assert (given["LOCUM_DATABASE_URL"], "LOCUM_ROOT_SECRET" in given) == ("postgresql://assistant@db/assistant", False)


def test_a_bad_database_url_is_refused_without_showing_it():
    with pytest.raises(LocumError, match=r"^A database's URL is written as postgresql://user:password@host/name.$"):
        Database("mysql://me:hunter2@db/x")


def test_the_migration_command_prepares_a_database_and_refuses_a_newer_one(tmp_path):
    file, url = bank_file(tmp_path), server().database("migrated")
    options = {"env": os.environ | {"LOCUM_DATABASE_URL": url, "PYTHONPATH": str(ROOT / "tests")}}
    assert "the same database" in locum_json("migrate", "--file", file, **options)["error"]["message"]
    assert locum_json("migrate", "gateway", "--file", file, **options) == {"migrated": ["gateway"]}
    with closing(Database(url)) as database, database.writing() as connection:
        connection.exec_driver_sql("UPDATE gateway_version SET version_num = '9999'")
    assert locum_json("migrate", "gateway", "--file", file, **options)["error"]["code"] == "newer_database"


def test_identity_serves_https_and_bootstraps_once_and_has_no_development_grant(tmp_path):
    authority, port = trustme.CA(), free_ports()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    url = f"https://127.0.0.1:{port}"
    layout(tmp_path, f"identity: {{url: '{url}'}}")
    (tmp_path / "root").write_text("r" * 32)
    environment = {"LOCUM_ROOT_SECRET_FILE": str(tmp_path / "root"), "LOCUM_HOME": str(tmp_path / "home")}
    options = {"cwd": tmp_path, "env": os.environ | environment}
    command = ["locum", "serve", "identity", "--listen", f"127.0.0.1:{port}", "--certificate", "tls.pem"]
    with (
        (tmp_path / "log").open("w") as log,
        listening(port, *command, stderr=log, **options) as process,
        httpx.Client(verify=ssl.create_default_context(cafile=tmp_path / "ca.pem")) as http,
    ):
        first, second = (
            locum_json("bootstrap", name, "--url", url, "--ca", "ca.pem", stdin="a long password\n", **options)
            for name in ("ada", "bo")
        )
        assert (first["name"], second["error"]["code"]) == ("ada", "already_bootstrapped")
        form = {"grant_type": "urn:locum:grant-type:development", "user": "ada", "audience": "identity"}
        as_developer = ("locum-development", derive_secret("r" * 32, "locum-development"))
        assert http.post(f"{url}/token", data=form, auth=as_developer).json()["error"] == "invalid_client"
        for flags, advice in (
            ([], "--url"),
            (["--url", url], "--ca"),
            (["--url", url, "--ca", "ca.pem"], "root secret"),
        ):
            refused = locum_json("bootstrap", "cy", *flags, "--home", "other", stdin="a long password\n", cwd=tmp_path)
            assert advice in refused["error"]["message"]
        assert http.get(f"{url}/readyz").is_success
        process.terminate()
        assert process.wait() == 0
        # That connection is still open, and the stop did not wait out its time for it.
        logged = (tmp_path / "log").read_text()
        assert ("is listening" in logged, "timeout graceful shutdown exceeded" in logged) == (True, False)
