"""Estates that several test files share. Each starts once, and tests keep apart by using their own threads."""

import gc
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import count

import httpx
import pytest

from harness import backends, town
from harness import bank as banking
from harness.approvals import bank_file, without_a_teller
from harness.backends import running_estate
from harness.llm import Llm, demo_with_model
from harness.needs import encoder, shared_data
from locum.service.database import Database
from locum.testing import mocked_network, scripted_model
from locum_agents.classic_models.demo import DEMO

ACCOUNTS = count(7100)

gc.set_threshold(50_000)  # As the command does. Most estates here run in the tests' own process.


def pytest_collection_modifyitems(items):
    """The files that take longest go first, so that no worker is left with one of them at the end."""
    long = {item.path for item in items if item.get_closest_marker("long")}
    items.sort(key=lambda item: item.path not in long)


def pytest_collection_finish():
    gc.freeze()  # What is imported stays, so no collection need look at it again.


def demo_estate(home, data=None):
    def load(layout):
        with closing(Database(layout.database(DEMO.database))) as database:
            DEMO.load(database, data)

    encoder()
    return running_estate(DEMO.estate, home, prepare=load)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo on generated data."""
    with demo_estate(tmp_path_factory.mktemp("demo")) as estate:
        yield estate


@pytest.fixture(scope="session")
def real(tmp_path_factory):
    """The demo on the real Classic Models data. No test changes it."""
    with demo_estate(tmp_path_factory.mktemp("real"), shared_data("classicmodels")) as estate:
        yield estate


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """An estate from another domain, without an encoder, whose skills misbehave on request."""
    with running_estate(town.LIBRARY, tmp_path_factory.mktemp("library")) as estate:
        yield estate


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The demo on the real data, for tests that change it."""
    with demo_estate(tmp_path_factory.mktemp("shop"), shared_data("classicmodels")) as estate:
        yield estate


@pytest.fixture(scope="module")
def _thinking(tmp_path_factory):
    folder = tmp_path_factory.mktemp("thinking")
    with (
        scripted_model() as model,
        demo_with_model(folder, model.url, routing="model", planner="tools", model_seconds=2) as estate,
    ):
        yield Llm(estate, model)


@pytest.fixture
def thinking(_thinking):
    """The demo, in which a scripted model plans every new request."""
    yield _thinking
    _thinking.model.reset()


@pytest.fixture(scope="session", autouse=True)
def _servers():
    with backends.servers:
        yield


@pytest.fixture(params=backends.BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def banks(tmp_path_factory):
    with ExitStack() as stack:
        start = partial(running_estate, banking.BANK)
        yield cache(lambda backend: stack.enter_context(start(tmp_path_factory.mktemp("bank"), backend=backend)))


@pytest.fixture
def bank(banks, backend):
    """An estate with writes, on each kind of database."""
    return banks(backend)


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    """The bank with no specialist running: the test holds its credentials, and redeems approvals itself."""
    folder = tmp_path_factory.mktemp("vault")
    with mocked_network() as network:
        network.route(host="teller.test").mock(side_effect=httpx.ConnectError)
        with running_estate(bank_file(folder, without_a_teller), folder / "home") as estate:
            yield estate


@pytest.fixture
def account():
    """A bank account that no other test uses."""
    return next(ACCOUNTS)


@pytest.fixture(scope="module")
def _faked(tmp_path_factory):
    with town.with_fake_peers(tmp_path_factory.mktemp("faked")) as faked:
        yield faked


@pytest.fixture
def faked(_faked):
    """A real assistant and identity, whose two specialists are mocked with respx."""
    yield _faked
    _faked.reset()
