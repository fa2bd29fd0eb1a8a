"""The user's commands. Each returns once it has taken effect, or raises PaceError with the cause."""

import asyncio
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pace_core import profiles
from pace_core.camera.capture import Capture
from pace_core.errors import PaceError
from pace_core.live.hub import Hub
from pace_core.live.messages import CommandKind
from pace_core.profiles.paths import append_state, get_state_path, resolve_profile_path

# Exceeds the time for which a hung camera blocks a read, and the time that a camera takes to open.
CAMERA_TIMEOUT_S = 6.0
POLL_INTERVAL_S = 0.01
# A pause does not depend on the tracker, but gives it this long to publish an invalid sample.
TRACKER_TIMEOUT_S = 0.2
# The suffixes of empty state files, which exist while a switch is set.
PAUSED, FROZEN = ".paused", ".frozen"


class Controls:
    """A pause is stored for each profile that the daemon used, and `learning off` for the current one."""

    def __init__(self, hub: Hub, capture: Capture, profile: Path | None) -> None:
        self._hub, self._capture = hub, capture
        self._profile, self._used_profiles = profile, {profile}

    @property
    def camera_state(self) -> str:
        """Unlike the tracker's status, this is current while the tracker is busy."""
        return self._capture.state

    def restore_switches(self) -> list[str]:
        """Apply the profile's stored switches, and return a message for each."""
        notices = []
        if get_state_path(self._profile, PAUSED).exists():
            self._capture.set_paused(True)
            self._hub.set_paused(True)
            notices.append("still paused: run pace resume to open the camera")
        if get_state_path(self._profile, FROZEN).exists():
            self._hub.set_learning(False)
            notices.append("learning is still off: run pace learning on")
        return notices

    async def set_paused(self, paused: bool) -> None:
        capture = self._capture
        capture.set_paused(paused)
        acknowledged = asyncio.wrap_future(self._hub.set_paused(paused))
        try:
            _store_switch(self._used_profiles, PAUSED, paused)
        finally:
            await self._wait_for_camera(
                paused, lambda: capture.is_released if paused else capture.is_streaming
            )
            await asyncio.wait([acknowledged], timeout=TRACKER_TIMEOUT_S)

    async def set_learning(self, enabled: bool) -> None:
        done = self._hub.set_learning(enabled)
        _store_switch([self._profile], FROZEN, not enabled)
        await asyncio.wrap_future(done)
        if enabled and self._hub.get_status()["frozen_by_clients"]:
            raise PaceError("learning is switched on, but stays frozen while a client records or validates")

    async def reset_calibration(self, all_setups: bool) -> dict[str, Any]:
        """Return what still holds eye images: the profile's `other_setups`, and the user's `copies`."""
        await asyncio.wrap_future(self._hub.send_command(CommandKind.RESET, all_setups))
        if not (profile := self._profile):
            return {"other_setups": [], "copies": []}
        setups = await asyncio.to_thread(profiles.list_setups, profile)
        copies = await asyncio.to_thread(profiles.find_copies, profile)
        other_setups = [setup for setup in setups if setup != self._hub.local_status["setup"]]
        return {"other_setups": other_setups, "copies": list(map(str, copies))}

    async def use_profile(self, name: str) -> list[str]:
        """Return messages for the user: why no stored calibration is used, and the restored switches."""
        profile = resolve_profile_path(name)
        await asyncio.wrap_future(self._hub.send_command(CommandKind.USE_PROFILE, profile))
        self._profile = profile
        self._used_profiles.add(profile)
        notices = [self._hub.local_status["profile_mismatch"], *self.restore_switches()]
        _store_switch(self._used_profiles, PAUSED, self._hub.paused)
        _store_switch([profile], FROZEN, not self._hub.learning_enabled)
        await self._hub.wait_for_requests()
        return [notice for notice in notices if notice]

    async def _wait_for_camera(self, paused: bool, is_done: Callable[[], bool]) -> None:
        deadline = self._hub.clock() + CAMERA_TIMEOUT_S
        while not is_done():
            if self._hub.paused != paused:
                raise PaceError(f"another client has {'resumed' if paused else 'paused'} the daemon")
            if self._hub.clock() > deadline:
                raise PaceError(
                    "no frame is used, but the camera is still open, because its driver does not respond"
                    if paused
                    else f"the pause has ended, but there are no frames yet: {self._capture.state}"
                )
            await asyncio.sleep(POLL_INTERVAL_S)


def _store_switch(profile_paths: Iterable[Path | None], suffix: str, is_set: bool) -> None:
    try:
        for path in (get_state_path(profile, suffix) for profile in profile_paths):
            if is_set:
                append_state(path)
            elif path.exists():
                path.unlink(missing_ok=True)
    except OSError as error:
        raise PaceError(f"the command applies now, but not after a restart: {error}") from error
