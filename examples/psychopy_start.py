from psychopy import core, iohub, visual

device = {"eyetracker.hw.gazepoint.gp3.EyeTracker": {"network_settings": {"ip_address": "127.1"}}}
tracker = iohub.launchHubServer(window=visual.Window(units="pix", fullscr=True), **device).devices.eyetracker
tracker.setRecordingState(True)
core.wait(1)
print(tracker.getPosition())  # pixels from the centre
