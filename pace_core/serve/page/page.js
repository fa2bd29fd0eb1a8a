// Maintains the connection to the daemon, and dispatches each message to its view.

import { drawCurve } from "./curve.js";
import { getElement, openSocket, setText, token } from "./dom.js";
import { showFace } from "./face.js";
import { ScreenView } from "./screen.js";
import { TargetRun } from "./target_run.js";

const STATUS_INTERVAL_MS = 500;
const RECONNECT_DELAY_MS = 2000;
const REASON_LABELS = { no_face: "no face", blink: "blink", learning: "no model yet", paused: "paused" };

const screenView = new ScreenView(getElement("screen"));
const targetRun = new TargetRun();
let status = null;

function connectToDaemon() {
  const sendMessage = (message) => socket.send(JSON.stringify(message));
  let statusTimer;
  let detailedModelKey = null; // the model for which the detailed status was last received
  const socket = openSocket("/ws", {}, {
    hello() {
      sendMessage({ type: "subscribe" });
      sendMessage({ type: "status", detail: true });
    },
    status(message) {
      const modelKey = `${message.model_version} ${message.events_used}`;
      showStatus(message);
      if (message.taught) {
        detailedModelKey = modelKey;
        showTrainingDetail(message);
      }
      statusTimer = setTimeout(sendMessage, STATUS_INTERVAL_MS, { type: "status", detail: modelKey !== detailedModelKey });
    },
    sample: showSample,
    marker({ text }) {
      getElement("marker").hidden = false;
      setText("marker", `Marker: ${text}`);
    },
  });
  socket.onclose = () => {
    clearTimeout(statusTimer);
    setText("state", "Not connected", "bad");
    setText("advice", "");
    setOnline(false, "The daemon does not answer. If it was restarted, open the new address that it printed.");
    showSample({ valid: false, reason: "no_face" });
    setText("position", "");
    setTimeout(connectToDaemon, RECONNECT_DELAY_MS);
  };
}

function showSample(sample) {
  screenView.showGaze(sample);
  setText("position", sample.valid ? `${Math.round(sample.x)}, ${Math.round(sample.y)}` : REASON_LABELS[sample.reason]);
  showFace(sample, status?.face_brightness);
}

/** Return the label and the severity of the daemon's state. */
function describeState({ paused, camera, reason, usable, advice, expected_error_px: error }) {
  if (paused) return ["Paused", "warn"];
  if (camera !== "ok") return ["No frames", "bad"];
  if (reason === "no_face") return ["No face", "bad"];
  if (error === null) return ["Waiting for clicks", "warn"];
  if (!usable) return ["Still learning", "warn"];
  return advice ? ["Not usable", "warn"] : ["Tracking", "good"];
}

function showStatus(message) {
  status = message;
  const { expected_error_px: error, expected_error_deg: degrees } = status;
  screenView.screen = targetRun.screen = status.screen;
  const [label, severity] = describeState(status);
  setText("state", label, severity);
  setText("advice", status.advice, severity);
  setOnline(true, ["ok", "starting", "paused"].includes(status.camera) ? status.fault : `No gaze: ${status.camera}`);
  setText("error", error === null ? "–" : `${Math.round(error)} px`);
  setText("error-note", error === null ? "no model yet" : degrees === null ? "" : `${degrees.toFixed(1)}°`);
  setText("events", status.events_used.toLocaleString("en"));
  setText("events-note", status.learning ? "learning" : status.frozen_by_clients ? "frozen by a client" : "learning is off");
  setText("rate", `${Math.round(status.fps)} fps`);
  setText("rate-note", status.latency_ms === null ? "" : `${Math.round(status.latency_ms)} ms latency`);
}

function showTrainingDetail({ taught: points, error_history: errorHistory }) {
  const { coveredCount, regionCount } = screenView.showTrainingPoints(points);
  setText("coverage", `${Math.round((100 * coveredCount) / regionCount)}%`);
  setText("coverage-note", `${coveredCount} of ${regionCount} regions`);
  drawCurve(getElement("curve"), errorHistory);
}

function setOnline(isOnline, faultMessage) {
  getElement("dashboard").classList.toggle("offline", !isOnline);
  for (const id of ["full-screen", "validate", "calibrate", "start"]) getElement(id).disabled = !isOnline;
  getElement("fault").hidden = !faultMessage;
  setText("fault", faultMessage);
}

getElement("full-screen").onclick = () => getElement("screen").requestFullscreen();
const query = new URLSearchParams(location.search);
for (const mode of ["calibrate", "validate"]) {
  getElement(mode).onclick = () => targetRun.showInstructions(mode);
  if (query.get("mode") !== mode) continue;
  targetRun.showInstructions(mode, query.get("targets"));
  history.replaceState(null, "", `?${new URLSearchParams({ token })}`);
}
connectToDaemon();
