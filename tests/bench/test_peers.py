import sys

import pytest

from bench.peers.environments import PEERS
from bench.peers.worker import Worker, start_peer_workers
from bench.report import Options


def test_quick_run_installs_no_peer(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with start_peer_workers(PEERS, Options(True, None, tmp_path)) as workers:
        assert workers == {}
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_worker_failure_raises_with_the_traceback_of_the_subprocess():
    with pytest.raises(RuntimeError, match=r"No module named 'bench\.peers\.trackers\.missing'"):
        Worker(sys.executable, "missing")
