import asyncio
import json
import math

import pytest

from pace_core import Event, EventKind, InputError, LimitError, Reason, Sample, Screen, Status, limits
from pace_core.live.hub import Hub
from pace_core.live.messages import Command, CommandKind, DesktopEvent, Marker, TrackerStatus
from tests.helpers import SCREEN, complete_commands

CLICK = Event(EventKind.CLICK, 1, 2, 100)
LEARN, FREEZE = Command(CommandKind.LEARN, True), Command(CommandKind.LEARN, False)


@pytest.fixture
def hub():
    return Hub(SCREEN, lambda: 100.0)


def test_freezes_are_counted_and_never_override_user_switch(hub):
    with hub.freeze_learning():
        with hub.freeze_learning():
            hub.set_learning(True)
            assert hub.get_status()["frozen_by_clients"] == 2
        assert not hub.get_status()["learning"]
    assert hub.take_requests() == [FREEZE] * 4 + [LEARN]
    assert hub.get_status()["learning"]
    with hub.freeze_learning():
        hub.set_learning(False)
    assert hub.take_requests()[-1] == FREEZE
    assert not hub.get_status()["learning"]


def test_event_rate_limit_refuses_clients_and_drops_desktop_events():
    now = 0.0
    hub = Hub(SCREEN, lambda: now)
    for _ in range(200):
        hub.send_event("click", 1, 1)
    with pytest.raises(LimitError, match="100 a second"):
        hub.send_event("click", 1, 1)
    hub.send_desktop_event(CLICK)
    assert len(hub.take_requests()) == 200
    now += 0.1
    hub.send_desktop_event(CLICK)
    assert hub.take_requests() == [DesktopEvent(CLICK)]


@pytest.mark.parametrize(("t", "accepted"), [(97.9, False), (98, True), (100.5, True), (100.6, False)])
def test_request_time_must_be_recent(hub, t, accepted):
    if accepted:
        hub.send_marker("x" * 4096, t)
        assert hub.take_requests()[0].t == t
    else:
        with pytest.raises(InputError, match="samples' clock"):
            hub.declare_own_click(1, 2, t)


@pytest.mark.parametrize("point", [(math.nan, 1), (1, math.inf)])
def test_non_finite_point_is_refused(hub, point):
    with pytest.raises(InputError, match="finite"):
        hub.send_event("click", *point)


def test_full_request_queue_refuses_markers_but_accepts_commands(hub, monkeypatch):
    monkeypatch.setattr(limits, "MAX_REQUESTS", 2)
    with hub.freeze_learning():
        hub.send_marker("a")
        with pytest.raises(LimitError, match="MAX_REQUESTS=2"):
            hub.send_marker("b")
        hub.set_paused(True)
    assert hub.take_requests() == [FREEZE, Marker("a", 100), Command(CommandKind.PAUSE, True), LEARN]


def test_client_limit_applies_to_each_output(hub, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLIENTS", 1)
    with hub.admit_client("web"), hub.admit_client("local"):
        assert hub.get_status()["clients"] == 2
        with pytest.raises(LimitError), hub.admit_client("web"):
            pass
    assert hub.get_status()["clients"] == 0


def test_status_is_strict_json_with_engine_fields_and_optional_detail():
    hub = Hub(Screen(1000, 1000, size_mm=(500, 500), distance_mm=50))
    engine_status = Status(True, True, 3, 200.0, 9, 8, 7, 6, events_skipped=5)
    hub.update_status(TrackerStatus(engine_status, reason=Reason.BLINK, taught=((0.5, 0.25),)))
    status = json.loads(json.dumps(hub.get_status(), allow_nan=False))
    assert status["expected_error_deg"] == pytest.approx(90)  # 100 mm at a distance of 50 mm
    assert (status["events_skipped"], status["reason"], status["latency_ms"]) == (5, "blink", None)
    assert hub.get_status(detail=True).keys() - status.keys() == {"taught", "error_history"}
    assert "engine" not in hub.get_status(detail=True)


@pytest.mark.parametrize("taken_before_wait", [False, True])
def test_wait_for_requests_ends_once_the_tracker_has_handled_them(hub, taken_before_wait):
    async def is_done(task):
        for _ in range(10):
            await asyncio.sleep(0)
        return task.done()

    async def check_wait():
        assert await is_done(asyncio.create_task(hub.wait_for_requests()))
        hub.send_marker("a")
        if taken_before_wait:
            hub.take_requests()
        task = asyncio.create_task(hub.wait_for_requests())
        assert not await is_done(task)
        requests = hub.take_requests()
        hub.update_status(TrackerStatus())
        complete_commands(requests)
        assert await is_done(task)
        assert await is_done(asyncio.create_task(hub.wait_for_requests()))

    asyncio.run(check_wait())


def test_backlog_overflow_drops_oldest_items_or_ends_subscription(hub, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BACKLOG", 2)
    items, stalls = [Sample(1, Reason.BLINK), Sample(2, Reason.BLINK), Marker("a", 3)], []

    async def check_subscriptions():
        with hub.subscribe() as lossy, hub.subscribe(lambda: stalls.append(True)) as strict:
            for count, item in enumerate(items, 1):
                hub.publish(item)
                await asyncio.sleep(0)
                assert len(stalls) == (count == 3)
            assert [await anext(lossy), await anext(lossy)] == items[1:]
            assert [item async for item in strict] == []

    asyncio.run(check_subscriptions())
    assert hub.latest is items[1]
