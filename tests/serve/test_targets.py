import asyncio
from types import SimpleNamespace

import pytest

from pace_core import Reason, Sample, Screen
from pace_core.live.hub import Hub
from pace_core.serve import targets
from pace_core.serve.targets import TargetTrainer, measure_target

SCREEN = Screen(1000, 500, (100, 50))


def test_measure_target_uses_only_the_samples_of_the_dwell_time():
    hub = Hub(SCREEN, clock=lambda: 10.0)

    async def publish_and_measure():
        measurement = asyncio.create_task(measure_target(hub, (0.2, 0.7), settle_s=0.02, dwell_s=0.08))
        await asyncio.sleep(0)
        for t, x in [(10.01, 0), (10.03, 330), (10.09, 350), (10.11, 0)]:
            hub.publish(Sample(t, Reason.OK, x, 430))
        return await measurement

    quality = asyncio.run(publish_and_measure())
    assert (quality.x, quality.y, quality.samples, quality.accuracy_px) == (300, 400, 2, 50)


@pytest.mark.parametrize(
    ("seen_count", "without_gaze_count", "expected_count"), [(3, 0, 3), (3, 1, 2), (5, 0, 3), (0, 1, 0)]
)
def test_trainer_waits_for_its_targets_that_had_gaze(
    monkeypatch, seen_count, without_gaze_count, expected_count
):
    monkeypatch.setattr(targets, "POLL_INTERVAL_S", 0)
    status, events = {"events_seen": 20, "events_without_gaze": 7, "events_used": 10}, []

    async def process_requests():
        status["events_seen"] += seen_count
        status["events_without_gaze"] += without_gaze_count
        for _ in range(expected_count):  # the learner finishes later
            asyncio.get_running_loop().call_soon(lambda: status.update(events_used=status["events_used"] + 1))

    async def train_on_targets():
        trainer = TargetTrainer(hub)
        for _ in range(3):
            trainer.add_target((0.2, 0.7))
        return await trainer.wait_for_training(), status["events_used"]

    hub = SimpleNamespace(screen=SCREEN, get_status=status.copy, wait_for_requests=process_requests)
    hub.send_event = lambda *event, volatile: events.append(event)
    assert asyncio.run(train_on_targets()) == (expected_count, 10 + expected_count)
    assert events == [("target", 300, 400)] * 3
