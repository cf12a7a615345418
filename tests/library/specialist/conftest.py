import pytest

from harness.advice import with_advisers
from harness.approvals import bank_file, listed
from harness.backends import running_estate
from harness.desk import with_a_desk
from harness.llm import Llm, alias
from harness.lockers import DONE, with_lockers
from harness.wire import Caller
from locum.testing import scripted_model


@pytest.fixture(scope="module")
def _advised(tmp_path_factory):
    def change(settings):
        with_advisers(settings)
        with_a_desk(settings)
        with_lockers(settings)
        settings["identity"] = {"offer_users": True}
        settings["gateway"]["models"] = {"chat": alias(model.url)}

    folder = tmp_path_factory.mktemp("advised")
    with scripted_model() as model, running_estate(bank_file(folder, change), folder / "home") as estate:
        yield Llm(estate, model)


@pytest.fixture
def advised(_advised):
    yield _advised.estate, _advised.model
    _advised.model.reset()


@pytest.fixture
def lockers(advised):
    """What it leaves pending is withdrawn, so that the next test's proposal is its own."""
    estate, _ = advised
    yield Caller(estate, "lockers")
    for approval in listed(estate, "ada", state="pending"):
        estate.send(
            "POST", "identity", f"/v1/approvals/{approval['id']}/withdrawal", estate.token("ada", "approvals"), json={}
        )
    DONE.clear()


@pytest.fixture
def model(advised):
    return advised[1]
