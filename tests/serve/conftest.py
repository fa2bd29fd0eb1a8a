import logging

import pytest

from tests.serve.fakes import run_fake_daemon


@pytest.fixture(autouse=True)
def _clear_web_environment(monkeypatch):
    for variable in ("PACE_WEB_TOKEN", "PACE_WEB_ORIGINS"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def daemon(home, caplog):
    """The real outputs over a fake tracker. Fails the test if any client causes an error to be logged."""
    with run_fake_daemon(home) as fake_daemon:
        yield fake_daemon
    records = caplog.get_records("call") + caplog.get_records("teardown")
    assert [record.getMessage() for record in records if record.levelno >= logging.ERROR] == []
