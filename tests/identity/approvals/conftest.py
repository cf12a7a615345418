import pytest

from harness.backends import running_estate
from harness.branch import branch_file


@pytest.fixture(scope="session")
def branch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("branch")
    with running_estate(branch_file(folder), folder / "home") as estate:
        yield estate
