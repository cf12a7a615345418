"""The pytest plugin. It is active wherever Locum is installed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from locum import testing

if TYPE_CHECKING:
    import respx

    from locum.estate.config.model import EstateFile

_OPTIONS = ("file", "fake", "encoder")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "locum(file, fake, encoder): how the `estate` fixture runs.")


@pytest.fixture
def network() -> Iterator["respx.MockRouter"]:
    """A respx router. Calls to loopback go through; any other that is not mocked fails the test."""
    with testing.mocked_network() as router:
        yield router


@pytest.fixture
def chat_model() -> Iterator["testing.ScriptedModel"]:
    """The estate's chat model. The test fails on a call that is not scripted, and on a step that is not used."""
    with testing.scripted_model() as model:
        yield model
        model.reset()


@pytest.fixture
def peers(request: pytest.FixtureRequest, network: "respx.MockRouter") -> Iterator[dict[str, "testing.FakePeer"]]:
    """A `FakePeer` for each agent under `fake` in the test's `locum` marker."""
    from locum.testing.fakes import fake_peers

    made = fake_peers(_estate_file(request), _options(request).get("fake", ()), network)
    yield made
    with ExitStack() as every:
        for peer in made.values():
            every.callback(peer.reset)


@pytest.fixture
def estate(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["testing.EstateClient"]:
    """The nearest `locum.yaml`, run in this process on empty state."""
    from locum.testing.fakes import for_a_test

    options = _options(request)
    faked = request.getfixturevalue("peers") if options.get("fake") else {}
    if "network" in request.fixturenames:
        request.getfixturevalue("network")
    model = request.getfixturevalue("chat_model") if "chat_model" in request.fixturenames else None
    file = for_a_test(_estate_file(request), faked, model, encoder=options.get("encoder", False))
    with testing.running_estate(file, tmp_path_factory.mktemp("locum")) as running:
        yield running


@pytest.fixture
def sign_in(estate: "testing.EstateClient") -> Callable[..., "testing.SignedIn"]:
    """`sign_in("name")` is a user of the file. `sign_in(roles=[...], attributes={...})` makes a new one."""
    return estate.sign_in


def _options(request: pytest.FixtureRequest) -> dict[str, Any]:
    markers = reversed(list(request.node.iter_markers("locum")))
    options = {name: value for marker in markers for name, value in marker.kwargs.items()}
    if unknown := set(options) - set(_OPTIONS):
        raise pytest.UsageError(f"The marker locum has no option {min(unknown)}; it takes {', '.join(_OPTIONS)}.")
    return options


def _estate_file(request: pytest.FixtureRequest) -> "EstateFile":
    from locum.estate.file import load_estate

    beside: Path = request.path.parent
    nearest = next((each for each in (beside, *beside.parents) if (each / "locum.yaml").is_file()), beside)
    named = _options(request).get("file")
    return load_estate(beside / named if named else nearest)
