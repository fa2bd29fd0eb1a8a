// The face panel: checks of position and lighting, and a schematic head. The page receives no image.

import { getElement, setAttributes, setText } from "./dom.js";
import { MAX_FACE_BRIGHTNESS, MIN_FACE_BRIGHTNESS, MIN_FACE_MARGIN as MARGIN } from "./limits.js";

const [WIDTH, HEIGHT] = [160, 120]; // the view box
// Distance between the outer eye corners over the frame's width: about 1 m and 25 cm from a typical webcam.
const [MIN_HEAD_SIZE, MAX_HEAD_SIZE] = [0.07, 0.3];
// Beyond this angle the nose starts to occlude an eye.
const MAX_HEAD_ANGLE_DEG = 30;

const [x, y] = [MARGIN * WIDTH, MARGIN * HEIGHT];
setAttributes(getElement("safe-area"), { x, y, width: WIDTH - 2 * x, height: HEIGHT - 2 * y });

/** `head` is null without a face, and always for a tracker that does not estimate head pose. */
export function showFace({ head, reason }, brightness) {
  getElement("head").setAttribute("visibility", head ? "visible" : "hidden");
  if (!head) {
    setText("face-position", ...(reason === "no_face" ? ["No face", "bad"] : ["–"]));
    for (const id of ["distance", "angle", "light"]) setText(id, "–");
    return;
  }
  const warnings = {
    "face-position": Math.max(Math.abs(head.x - 0.5), Math.abs(head.y - 0.5)) > 0.5 - MARGIN && "Near the edge",
    distance: (head.size < MIN_HEAD_SIZE && "Too far") || (head.size > MAX_HEAD_SIZE && "Too close"),
    angle: Math.max(Math.abs(head.yaw), Math.abs(head.pitch)) > MAX_HEAD_ANGLE_DEG && "Turned away",
  };
  if (brightness == null) setText("light", "–");
  else warnings.light = (brightness < MIN_FACE_BRIGHTNESS && "Too dark") || (brightness > MAX_FACE_BRIGHTNESS && "Too bright");
  for (const [id, text] of Object.entries(warnings)) setText(id, text || "Good", text ? "warn" : "good");

  // Mirrored horizontally, as users expect of a self-view.
  setAttributes(getElement("head"), {
    class: Object.values(warnings).some(Boolean) ? "warn" : "good",
    transform: `translate(${(1 - head.x) * WIDTH} ${head.y * HEIGHT}) rotate(${-head.roll}) scale(${head.size * WIDTH})`,
  });
  const toOffset = (degrees) => -0.6 * Math.sin((degrees * Math.PI) / 180);
  getElement("features").setAttribute("transform", `translate(${toOffset(head.yaw)} ${toOffset(head.pitch)})`);
}
