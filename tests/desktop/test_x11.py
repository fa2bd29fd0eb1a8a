"""`pace run` on a real X server, with real clicks and a real editor."""

import itertools
import math
from contextlib import closing

from pace_core import profiles
from pace_core.desktop.monitors import create_monitor_watcher
from pace_core.recordings.recording import Recording
from tests.desktop import x11
from tests.helpers import read_valid_sample, wait_until

pytestmark = x11.MARKS

TYPED_TEXT = "wimzymiwqil"


def load_points(kind, profile="default"):
    """Return the stored points of one kind, in pixels of a 1920x1080 screen."""
    points = profiles.summarise_profile(profile).points
    return [(round(point.x * 1920), round(point.y * 1080)) for point in points if point.kind == kind]


def repeat_until(desktop, actions, condition):
    """Repeat xdotool `actions`: a busy machine may drop an event or split a double click."""
    return wait_until(lambda: desktop.run_command(f"xdotool {actions} sleep 0.6") or condition())


def test_profile_stores_clicks_drags_and_caret_points_but_no_text(desktop, start_daemon, home):
    desktop.start_process("mousepad", "--disable-server", GDK_SCALE="2")
    daemon = start_daemon("--record", home / "run", screen=())
    assert "no desktop input" not in daemon.log.read_text()

    password = desktop.open_password_window(1400, 20)
    desktop.run_command("xdotool mousemove 1500 300 click 1")
    desktop.run_command("xdotool type --delay 50", TYPED_TEXT)
    desktop.run_command("xdotool key Return")
    assert password.stdout.readline() == f"{TYPED_TEXT}\n"
    editor = desktop.focus_window("Mousepad", 100, 100)
    desktop.run_command("xdotool mousemove 1500 300 click 3 click 4")
    repeat_until(desktop, "mousemove 1500 900 click 1", lambda: (1500, 900) in load_points("click"))
    repeat_until(
        desktop, "mousemove 1800 500 click --repeat 2 --delay 60 1", lambda: load_points("double_click")
    )
    repeat_until(
        desktop,
        "mousemove 1500 700 mousedown 1 mousemove 1700 950 mouseup 1",
        lambda: load_points("drag_end"),
    )
    desktop.run_command("xdotool windowfocus --sync", editor)
    wait_until(
        lambda: desktop.run_command("xdotool type --delay 120", TYPED_TEXT) or len(load_points("key")) >= 2
    )
    daemon.terminate()
    assert daemon.wait() == 0

    assert set(load_points("double_click")) == {(1800, 500)} and set(load_points("drag_end")) == {(1700, 950)}
    assert (1500, 300) not in load_points("click")
    keys = [event for event in Recording(home / "run").log.events if event.kind == "key"]
    assert set(load_points("key")) <= {(key.x, key.y) for key in keys}
    assert all(key.x % 32 == 0 and key.y % 32 == 0 for key in keys)
    assert all(later.t - key.t >= 0.5 and later.x > key.x for key, later in itertools.pairwise(keys))
    # On the editor's first line, under a menu bar of double size; none in the password field.
    assert all(96 <= key.x <= 1380 and 192 <= key.y <= 256 for key in keys)
    for file in (daemon.log, *(home / "run").iterdir(), *(home / "pace").rglob("*.pace*")):
        assert TYPED_TEXT[:6].encode() not in file.read_bytes()


def test_off_screen_and_synthetic_clicks_are_ignored(desktop, start_daemon, trained_profile):
    daemon = start_daemon("--profile", trained_profile, screen=("--screen", "1440x1080+0+0"))
    client = daemon.client

    def is_click_ignored(click):
        """Call `click`, and return whether the daemon ignored the event."""
        before = client.status()
        click()
        after = wait_until(lambda: count_events(now := client.status()) > count_events(before) and now)
        return after["events_ignored"] > before["events_ignored"]

    def count_events(status):
        return status["events_ignored"] + status["events_seen"]

    def click_at_gaze():
        gaze = read_valid_sample(client)
        desktop.run_command("xdotool mousemove", int(gaze.x), int(gaze.y), "click", 1)

    def click_declared():
        client.own_click(30, 1000)
        desktop.run_command("xdotool mousemove 30 1000 click 1")

    assert is_click_ignored(lambda: desktop.run_command("xdotool mousemove 1440 500 click 1"))
    assert any(is_click_ignored(click_at_gaze) for _ in range(3))
    assert any(is_click_ignored(click_declared) for _ in range(3))
    assert not is_click_ignored(lambda: desktop.run_command("xdotool mousemove 900 30 click 1"))


def test_monitors_are_queried_again_only_after_a_change(desktop):
    with closing(create_monitor_watcher()) as watcher:
        assert [watcher.poll_changes(), watcher.poll_changes()] == [True, False]
        desktop.server.terminate()
        assert wait_until(watcher.poll_changes) and desktop.server.wait() == 0 and not watcher.poll_changes()


def test_daemon_keeps_its_calibration_after_a_resolution_change_and_survives_display_loss(
    desktop, start_daemon, trained_profile
):
    daemon = start_daemon("--profile", trained_profile, screen=())

    def read_gaze():
        last = read_valid_sample(daemon.client, skip=10)
        return last.x, last.y

    x, y = read_gaze()
    desktop.run_command("xrandr --newmode half 74 960 1000 1020 1040 540 550 560 570")
    desktop.run_command("xrandr --addmode screen half")
    desktop.run_command("xrandr --output screen --mode half")
    wait_until(lambda: daemon.client.status()["screen"]["width"] == 960)
    assert math.dist(read_gaze(), (x / 2, y / 2)) < 60
    repeat_until(
        desktop, "mousemove 720 135 click 1", lambda: (1440, 270) in load_points("click", trained_profile)
    )

    desktop.server.terminate()
    wait_until(lambda: "the display has gone" in daemon.log.read_text())
    assert read_gaze()
    daemon.terminate()
    assert daemon.wait() == 0 and "Traceback" not in daemon.log.read_text()
