import pytest


@pytest.fixture
def llm(gateway):
    """The module's `gateway`, whose scripted model must be used up by each test."""
    yield gateway
    gateway.model.reset()
