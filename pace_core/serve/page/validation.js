// A validation's result: a plot of the gaze offsets, a table of the metrics, and a JSON download.

import { createSvgElement, getElement } from "./dom.js";

const METRIC_LABELS = {
  accuracy: "Accuracy",
  sample_error: "Error of one sample",
  precision_rms: "Precision (RMS-S2S)",
  precision_sd: "Precision (SD)",
};

export function showValidation(result) {
  const [plot, table, text, link] = ["offsets", "metrics", "text", "save"].map(getElement);
  const { width, height, origin } = result.screen;
  const radius = width / 80;
  plot.setAttribute("viewBox", [...origin, width, height].join(" "));
  for (const element of [plot, table]) element.replaceChildren();
  for (const { x, y, gaze_x: gazeX, gaze_y: gazeY } of result.targets) {
    plot.append(createSvgElement("circle", { cx: x, cy: y, r: radius, class: gazeX === null ? "target bad" : "target" }));
    if (gazeX === null) continue;
    plot.append(createSvgElement("line", { x1: x, y1: y, x2: gazeX, y2: gazeY, class: "offset" }));
    plot.append(createSvgElement("circle", { cx: gazeX, cy: gazeY, r: radius / 3, class: "offset" }));
  }
  for (const [metric, label] of Object.entries(METRIC_LABELS)) {
    const row = table.insertRow();
    const cells = [label, result[`${metric}_px`]?.toFixed(1), result[`${metric}_deg`]?.toFixed(2)];
    for (const cell of cells) row.insertCell().textContent = cell ?? "–";
  }
  text.append(` Data loss was ${(100 * result.data_loss).toFixed(1)}%, at ${Math.round(result.rate_hz)} Hz.`);
  if (result.unusable_fraction) text.append(` ${Math.ceil(100 * result.unusable_fraction)}% of this gaze was not usable.`);
  if (result.accuracy_deg === null && result.targets_seen) {
    text.append(" For degrees, give pace run --distance-mm and --screen-mm.");
  }

  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([JSON.stringify(result, null, 2)], { type: "application/json" }));
  getElement("result").hidden = link.hidden = false;
}
