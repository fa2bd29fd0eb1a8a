"""Measuring gaze on, and training from, a target that a client displays."""

import asyncio
from contextlib import suppress

from pace_core.live.hub import Hub
from pace_core.samples import EventKind, Sample
from pace_core.serve.quality import TargetQuality, compute_quality

Point = tuple[float, float]  # screen fractions from the top left

# Long enough for one retrain. The wait is bounded because the learner may discard a target.
TRAINING_TIMEOUT_S, POLL_INTERVAL_S = 2.0, 0.1


async def measure_target(hub: Hub, point: Point, settle_s: float, dwell_s: float) -> TargetQuality:
    """Call at the target's onset. Skips `settle_s` for the saccade, then measures for `dwell_s`."""
    start_s = hub.clock() + settle_s
    samples = []
    with hub.subscribe() as subscription, suppress(TimeoutError):
        async with asyncio.timeout(settle_s + dwell_s):
            async for item in subscription:
                if isinstance(item, Sample):
                    samples.append(item)
    return compute_quality(hub.screen.to_pixels(*point), samples, start_s, start_s + dwell_s)


class TargetTrainer:
    """Sends one event per target of a calibration run. Duplicates would bias the expected error low."""

    def __init__(self, hub: Hub, volatile: bool = False) -> None:
        self._hub, self._volatile = hub, volatile
        self._initial_status = hub.get_status()
        self._target_count = 0

    def add_target(self, point: Point) -> None:
        """Call at the end of the dwell time, while the target is still displayed."""
        self._hub.send_event(EventKind.TARGET, *self._hub.screen.to_pixels(*point), volatile=self._volatile)
        self._target_count += 1

    async def wait_for_training(self) -> int:
        """Wait until the model includes the targets, so that a freeze cannot exclude the last ones.
        Return the number of targets that had a stationary period."""
        await self._hub.wait_for_requests()
        events_with_gaze = self._get_increase("events_seen") - self._get_increase("events_without_gaze")
        accepted_count = max(0, min(self._target_count, events_with_gaze))
        with suppress(TimeoutError):
            async with asyncio.timeout(TRAINING_TIMEOUT_S):
                while self._get_increase("events_used") < accepted_count:
                    await asyncio.sleep(POLL_INTERVAL_S)
        return accepted_count

    def _get_increase(self, counter: str) -> int:
        return self._hub.get_status()[counter] - self._initial_status[counter]
