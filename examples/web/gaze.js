// Reads gaze from `pace run --web` in page coordinates, and sends it events. Copy this file into your own site.

// The offset of the viewport's top left corner within the window, in the units of `screenX`, and the page zoom.
// Only a pointer event reveals the offset. Until the first one, all toolbars are assumed to be at the top.
let viewportOffset = null;
let zoom = 1;
// A press moves the focus before `click` fires, so a press on a keypad or on OK is judged by the earlier focus.
let wasPasswordFocusedAtPress = false;

addEventListener("pointermove", measureViewport, true);
addEventListener("pointerdown", measureViewport, true);
addEventListener("pointerdown", () => (wasPasswordFocusedAtPress = isPasswordFocused()), true);
addEventListener("resize", () => (viewportOffset = null));

// Chromium does not zoom `screenX`. Its zoom is `outerWidth / innerWidth`, unless a side panel is open.
const ZOOM_LEVELS = [0.25, 1 / 3, 0.5, 2 / 3, 0.75, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 5];

function estimateZoom() {
  if ("mozInnerScreenX" in window) return 1; // Firefox applies the zoom to all coordinates
  const computeError = (level) => Math.abs(level - outerWidth / innerWidth);
  return ZOOM_LEVELS.reduce((best, level) => (computeError(level) < computeError(best) ? level : best));
}

function measureViewport(event) {
  if (!event.isTrusted) return;
  zoom = estimateZoom();
  viewportOffset = {
    x: event.screenX - screenX - event.clientX * zoom,
    y: event.screenY - screenY - event.clientY * zoom,
  };
}

/** Return whether a password input has the focus, also within an open shadow root or a same-origin frame. */
function isPasswordFocused(root = document) {
  const element = root?.activeElement;
  if (!element) return false;
  return element.type === "password" || isPasswordFocused(element.shadowRoot ?? element.contentDocument ?? null);
}

/** Return the viewport's top left corner in desktop pixels, which are physical pixels. */
function getViewportOrigin() {
  if (!viewportOffset) zoom = estimateZoom();
  const border = (outerWidth - innerWidth * zoom) / 2;
  const { x, y } = viewportOffset ?? { x: border, y: outerHeight - innerHeight * zoom - border };
  const scale = devicePixelRatio / zoom;
  return { x: (screenX + x) * scale, y: (screenY + y) * scale };
}

/** Convert desktop pixels to CSS pixels: `clientX` and `clientY`, and with the scroll offset `pageX` and `pageY`. */
export function toPage(x, y) {
  const origin = getViewportOrigin();
  const clientX = (x - origin.x) / devicePixelRatio;
  const clientY = (y - origin.y) / devicePixelRatio;
  return { clientX, clientY, pageX: clientX + scrollX, pageY: clientY + scrollY };
}

/** Convert viewport coordinates in CSS pixels to desktop pixels. */
export function toDesktop(clientX, clientY) {
  const origin = getViewportOrigin();
  return { x: origin.x + clientX * devicePixelRatio, y: origin.y + clientY * devicePixelRatio };
}

/** `address` is the URL that `pace run --web` prints. A valid sample also has the fields of `toPage`.
 * `teach` sends nothing while a password input has the focus, and no pointer event if one had it at the press. */
export function connect(address, onSample, onClose) {
  const { host, search } = new URL(address);
  const socket = new WebSocket(`ws://${host}/ws${search}`);
  const send = (message) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));
  socket.onopen = () => send({ type: "subscribe" });
  socket.onclose = onClose;
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "sample") onSample(message.valid ? { ...message, ...toPage(message.x, message.y) } : message);
    if (message.type === "error") console.warn(`PACE: ${message.message}`);
  };
  return {
    send,
    teach(kind, clientX, clientY) {
      const isSecret = isPasswordFocused() || (wasPasswordFocusedAtPress && kind !== "key" && kind !== "target");
      if (!isSecret) send({ type: "event", kind, ...toDesktop(clientX, clientY) });
    },
  };
}
