"""What some tests need from outside the repository. Without it they skip, except in CI, where they fail."""

import os
from pathlib import Path

import pytest

from locum.contract.errors import Unavailable
from locum.estate.config.gateway import Encoder
from locum_gateway.encoder import fetch

ROOT = Path(__file__).parents[2]


def missing(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def shared_data(name):
    folder = ROOT.parent / "shared" / "data" / name
    if not folder.is_dir():
        missing(f"needs the public data set {name} in ../shared/data")
    return folder


def encoder():
    try:
        return fetch(Encoder())
    except Unavailable as error:
        missing(error.message)
