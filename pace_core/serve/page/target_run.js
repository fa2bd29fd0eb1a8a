// Calibration and validation: the page enters full screen, and draws each target that the daemon sends.

import { getElement, openSocket, setText } from "./dom.js";
import { showValidation } from "./validation.js";

const INSTRUCTIONS = {
  calibrate: ["Calibrate", "Sit as you usually do, and look at the centre of each dot until it moves. PACE adds them to what it has learned. Esc stops."],
  validate: ["Validate", "Look at the centre of each dot until it moves. PACE learns nothing from them, and reports its error. Esc stops."],
};
// Time for the window to resize, and for the user to stop reading the browser's full-screen notice.
const START_DELAY_MS = 1000;
const GEOMETRY_TOLERANCE_PX = 8; // allows for rounding under zoom and display scaling

export class TargetRun {
  screen = null; // the daemon's monitor
  #query = {};
  #socket = null;
  #hasWarned = false;

  constructor() {
    getElement("start").onclick = () => this.#startRun();
    getElement("close").onclick = () => this.#setView("dashboard");
    // A target that is hidden or displaced must not be learned.
    const abortRun = () => this.#socket && this.#finishRun({ error: "the run was stopped before its end" });
    for (const name of ["fullscreenchange", "visibilitychange"]) document.addEventListener(name, abortRun);
    addEventListener("blur", abortRun);
  }

  showInstructions(mode, targets) {
    this.#query = targets ? { mode, targets } : { mode };
    this.#hasWarned = false;
    this.#showDialog(...INSTRUCTIONS[mode], "Start");
  }

  /** `view` is "dashboard", "dialog" or "targets". */
  #setView(view) {
    getElement("overlay").hidden = view === "dashboard";
    getElement("overlay").classList.toggle("running", view === "targets");
    for (const id of ["dashboard", "dialog"]) getElement(id).hidden = id !== view;
    for (const id of ["target", "result", "save"]) getElement(id).hidden = true;
    getElement("progress").style.width = 0;
  }

  #showDialog(title, text, buttonLabel) {
    this.#setView("dialog");
    setText("title", title);
    setText("text", text);
    setText("start", buttonLabel);
    getElement("start").focus();
  }

  async #startRun() {
    this.#setView("targets");
    await document.documentElement.requestFullscreen().catch(() => {});
    await new Promise((resolve) => setTimeout(resolve, START_DELAY_MS));
    if (!document.fullscreenElement) return this.#finishRun({ error: "the targets need the full screen" });
    const mismatch = !this.#hasWarned && describeMonitorMismatch(this.screen);
    if (mismatch) {
      this.#hasWarned = true;
      document.exitFullscreen();
      return this.#showDialog("Is this the right monitor?", mismatch, "Start anyway");
    }
    let targetNumber = 0;
    this.#socket = openSocket("/targets", this.#query, {
      target: (target) => drawTarget(this.#socket, target, ++targetNumber),
      end: (outcome) => this.#finishRun(outcome),
    });
    this.#socket.onclose = () => this.#finishRun({ error: "the daemon does not answer" });
  }

  #finishRun({ error, result }) {
    if (this.#socket) {
      this.#socket.onclose = this.#socket.onmessage = null;
      this.#socket.close();
      this.#socket = null;
    }
    if (document.fullscreenElement) document.exitFullscreen();
    if (error) return this.#showDialog("Not finished", `${error[0].toUpperCase()}${error.slice(1)}.`, "Try again");
    if (this.#query.mode === "validate") {
      this.#showDialog("Validation", `Gaze was found at ${result.targets_seen} of ${result.targets.length} targets.`, "Again");
      showValidation(result);
    } else {
      const modelState = result.usable
        ? `The expected error is ${Math.round(result.expected_error_px)} px, and learning continues as you work.`
        : "The model is not usable yet: calibrate again, or continue working.";
      this.#showDialog("Calibrated", `PACE learned from ${result.targets_learned} of ${result.targets_shown} targets. ${modelState}`, "Again");
    }
    if (result.advice) getElement("text").append(` The gaze is not usable, because ${result.advice}.`);
    getElement("close").focus();
  }
}

/** Return how the full-screen window's geometry differs from the daemon's monitor, or "" if it matches. */
function describeMonitorMismatch({ width, height, origin }) {
  const zoom = outerWidth / innerWidth; // page zoom scales `innerWidth` but not `screenX`
  const actual = [innerWidth, innerHeight, screenX / zoom, screenY / zoom].map((n) => Math.round(n * devicePixelRatio));
  const expected = [width, height, ...origin];
  if (actual.every((value, index) => Math.abs(value - expected[index]) <= GEOMETRY_TOLERANCE_PX)) return "";
  const formatGeometry = ([w, h, x, y]) => `${w}×${h} at ${x}, ${y}`;
  return `PACE tracks a monitor of ${formatGeometry(expected)}, and this one seems to be ${formatGeometry(actual)}. ` +
    "Move this window there first: targets on another monitor would corrupt the calibration.";
}

function drawTarget(socket, { x, y, seconds, count }, targetNumber) {
  const target = getElement("target");
  Object.assign(target.style, { left: `${100 * x}%`, top: `${100 * y}%` });
  target.hidden = false;
  target.firstChild.animate({ scale: [1, 0.3] }, { duration: 600 * seconds, easing: "ease-out", fill: "forwards" });
  getElement("progress").style.width = `${(100 * targetNumber) / count}%`;
  requestAnimationFrame(() => socket.send("shown"));
}
