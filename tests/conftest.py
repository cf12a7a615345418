"""Estates that several test files share. Each starts once, and tests keep apart by using their own threads."""

from contextlib import closing

import pytest

from harness import town
from harness.needs import encoder, shared_data
from locum.service.database import Database
from locum.testing import running_estate
from locum_agents.classic_models.demo import DEMO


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
def _faked(tmp_path_factory):
    with town.with_fake_peers(tmp_path_factory.mktemp("faked")) as faked:
        yield faked


@pytest.fixture
def faked(_faked):
    """A real assistant and identity, whose two specialists are mocked with respx."""
    yield _faked
    _faked.reset()
