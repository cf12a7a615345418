"""Tests that run side by side never get the same ports."""

import socket
import subprocess
import sys

import pytest

from locum.contract.errors import Conflict
from locum.launch import ports
from locum.testing import free_ports

ASKS = """
import sys
from locum.launch import ports
from locum.testing import free_ports
ports.BLOCKS = range(*map(int, sys.argv[1:]))
print(free_ports())
"""


@pytest.fixture
def two_blocks(monkeypatch):
    """Of one port each, inside a block that no other test has."""
    first = free_ports() + 1
    monkeypatch.setattr(ports, "BLOCKS", range(first, first + 2))
    monkeypatch.setattr(ports, "PORTS", 1)
    return ports.BLOCKS


def test_ports_that_nothing_listens_on_yet_are_given_to_no_other_process():
    first = free_ports()
    other = subprocess.run([sys.executable, "-c", ASKS, str(first), str(first + 1)], capture_output=True, text=True)
    assert (other.stdout, "No 50 ports in a row are free" in other.stderr) == ("", True)
    socket.create_server(("127.0.0.1", first)).close()


def test_ports_are_given_once_until_they_are_given_back(two_blocks):
    with ports.reserved_ports() as one, ports.reserved_ports() as other:
        assert {one, other} == set(two_blocks)
        with pytest.raises(Conflict, match="are free"):
            free_ports()
    assert free_ports() in two_blocks


def test_ports_that_another_program_listens_on_are_passed_over(two_blocks):
    with socket.create_server(("127.0.0.1", two_blocks[0])):
        assert free_ports() == two_blocks[1]
        with pytest.raises(Conflict, match="are free"):
            free_ports()
