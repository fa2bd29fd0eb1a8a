// The learning curve: expected error against training events, since the daemon started.

import { createSvgElement } from "./dom.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [38, 352, 8, 176]; // the plot area in the 360×200 view box
const EMPTY_TEXT = "Click and type as usual, or press Calibrate.";

/** Each row of `history` is [seconds, event count, expected error in px]. */
export function drawCurve(svg, history) {
  const createLabel = (x, y, anchor, text) => createSvgElement("text", { x, y, "text-anchor": anchor }, text);
  if (!history.length) return svg.replaceChildren(createLabel(180, 100, "middle", EMPTY_TEXT));
  const counts = history.map((row) => row[1]);
  const [minCount, maxCount] = [Math.min(...counts), Math.max(...counts)];
  const maxError = Math.max(1, ...history.map((row) => row[2]));
  const tickStep = computeTickStep(maxError / 5);
  const tickCount = Math.ceil(maxError / tickStep);
  const toX = (count) => RIGHT - ((RIGHT - LEFT) * (maxCount - count)) / (maxCount - minCount || 1);
  const toY = (error) => BOTTOM - ((BOTTOM - TOP) * error) / (tickCount * tickStep);
  const points = history.map(([, count, error]) => [toX(count), toY(error)]);
  const grid = Array.from({ length: tickCount + 1 }, (_, index) => index * tickStep).flatMap((error) => [
    createSvgElement("line", { x1: LEFT, x2: RIGHT, y1: toY(error), y2: toY(error) }),
    createLabel(LEFT - 6, toY(error) + 4, "end", String(error)),
  ]);
  const [endX, endY] = points.at(-1);
  svg.replaceChildren(
    ...grid,
    createSvgElement("polygon", { points: [[points[0][0], BOTTOM], ...points, [endX, BOTTOM]].join(" ") }),
    createSvgElement("polyline", { points: points.join(" ") }),
    createSvgElement("circle", { cx: endX, cy: endY, r: 3.5 }),
    createLabel(LEFT, BOTTOM + 18, "start", maxCount > minCount ? String(minCount) : ""),
    createLabel(RIGHT, BOTTOM + 18, "end", `${maxCount} events`),
  );
}

/** Return the smallest of 1, 2, 5, 10, 20 and so on that is at least `minStep`. */
function computeTickStep(minStep) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(minStep)));
  return power * [1, 2, 5, 10].find((digit) => digit * power >= minStep);
}
