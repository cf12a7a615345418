import pytest

from harness.approvals import bank_file
from harness.backends import running_estate
from harness.llm import alias
from locum.testing import free_ports


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    """A bank that may be left in any state. Its chat model is not there."""
    folder = tmp_path_factory.mktemp("target")

    def with_a_model(estate):
        estate["gateway"]["models"] = {"chat": alias(f"http://127.0.0.1:{free_ports()}/v1", retries=0)}
        estate["assistant"] = {"routing": "matcher"}
        estate["roles"]["auditor"]["scopes"].append("locum:usage")

    with running_estate(bank_file(folder, with_a_model), folder / "home") as estate:
        yield estate
