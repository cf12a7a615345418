import os
import signal

import pytest

from harness import town
from harness.command import locum_json, started
from harness.needs import ROOT
from harness.waiting import eventually


@pytest.mark.long
def test_each_service_has_its_own_process_and_is_started_again_when_it_dies(tmp_path):
    with started(
        tmp_path, "up", town.LIBRARY, "--split", env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    ) as estate:
        pids = {name: service.pid for name, service in estate.record.services.items()}
        assert len(set(pids.values())) == len(pids) == 6
        asked = estate.ask("when does the Central branch open?")
        for name in ("identity", "assistant", "desk"):
            os.kill(pids[name], signal.SIGKILL)
        eventually(lambda: locum_json("status", "--home", tmp_path)["ready"])
        assert estate.ask("2", thread_id=asked.thread_id).message == "southgate opens at nine."
        last = estate.home.running().services
        assert [name for name in pids if last[name].pid != pids[name]] == ["identity", "assistant", "desk"]
    for service in last.values():
        with pytest.raises(ProcessLookupError):
            os.kill(service.pid, 0)
