// A scaled view of the monitor: the training points, and the gaze with its expected error.

const [COLUMNS, ROWS] = [8, 5];
const TRAIL_DURATION_S = 0.8;
const SATURATION_COUNT = 5; // a region with this many training points has the maximum brightness
const [BACKGROUND_COLOUR, POINT_RGB, GAZE_RGB] = ["#0f1623", "110 163 247", "245 166 35"];

export class ScreenView {
  screen = null;
  #canvas;
  #background = document.createElement("canvas"); // a cache of the regions and the training points
  #isBackgroundStale = true;
  #trainingPoints = [];
  #regionCounts = [];
  #trail = [];
  #animationFrame = 0;

  constructor(canvas) {
    this.#canvas = canvas;
    new ResizeObserver(() => this.#scheduleDraw()).observe(canvas);
  }

  /** `points` are [x, y] screen fractions. Returns how many of the regions contain a point. */
  showTrainingPoints(points) {
    const toIndex = (fraction, count) => Math.max(0, Math.min(count - 1, Math.floor(fraction * count)));
    this.#trainingPoints = points;
    this.#regionCounts = new Array(COLUMNS * ROWS).fill(0);
    for (const [x, y] of points) this.#regionCounts[toIndex(y, ROWS) * COLUMNS + toIndex(x, COLUMNS)] += 1;
    this.#isBackgroundStale = true;
    this.#scheduleDraw();
    return { coveredCount: this.#regionCounts.filter(Boolean).length, regionCount: COLUMNS * ROWS };
  }

  showGaze(sample) {
    this.#trail = sample.valid ? [...this.#trail.filter(({ t }) => sample.t - t < TRAIL_DURATION_S), sample] : [];
    this.#scheduleDraw();
  }

  #scheduleDraw() {
    cancelAnimationFrame(this.#animationFrame);
    this.#animationFrame = requestAnimationFrame(() => this.#drawFrame(this.#canvas, this.screen));
  }

  #drawFrame(canvas, screen) {
    if (!screen || !canvas.clientWidth) return;
    canvas.style.aspectRatio = `${screen.width} / ${screen.height}`;
    const width = Math.round(canvas.clientWidth * devicePixelRatio);
    const height = Math.ceil((width * screen.height) / screen.width);
    if (this.#isBackgroundStale || canvas.width !== width || canvas.height !== height) {
      for (const surface of [canvas, this.#background]) Object.assign(surface, { width, height });
      this.#drawBackground(this.#background.getContext("2d"), width, height);
      this.#isBackgroundStale = false;
    }
    const context = canvas.getContext("2d");
    context.reset();
    context.drawImage(this.#background, 0, 0);
    if (this.#trail.length) this.#drawGaze(context, width / screen.width);
  }

  #drawBackground(context, width, height) {
    const [regionWidth, regionHeight, gap] = [width / COLUMNS, height / ROWS, devicePixelRatio];
    context.roundRect(0, 0, width, height, 8 * devicePixelRatio);
    context.clip();
    context.fillStyle = BACKGROUND_COLOUR;
    context.fillRect(0, 0, width, height);
    this.#regionCounts.forEach((count, index) => {
      context.fillStyle = `rgb(${POINT_RGB} / ${count ? 0.1 + 0.18 * Math.min(1, count / SATURATION_COUNT) : 0.04})`;
      const [x, y] = [(index % COLUMNS) * regionWidth, Math.floor(index / COLUMNS) * regionHeight];
      context.fillRect(x + gap / 2, y + gap / 2, regionWidth - gap, regionHeight - gap);
    });
    context.fillStyle = `rgb(${POINT_RGB} / ${this.#trainingPoints.length > 500 ? 0.4 : 0.9})`;
    for (const [x, y] of this.#trainingPoints) fillCircle(context, x * width, y * height, 2.2 * devicePixelRatio);
  }

  #drawGaze(context, scale) {
    const [left, top] = this.screen.origin;
    const points = this.#trail.map(({ x, y }) => [(x - left) * scale, (y - top) * scale]);
    const { usable, expected_error_px: error } = this.#trail.at(-1);
    context.lineWidth = 2 * devicePixelRatio;
    context.lineJoin = "round";
    context.strokeStyle = `rgb(${GAZE_RGB} / .35)`;
    for (const point of points) context.lineTo(...point);
    context.stroke();
    context.fillStyle = `rgb(${GAZE_RGB} / .2)`;
    fillCircle(context, ...points.at(-1), error * scale);
    context.fillStyle = context.strokeStyle = `rgb(${GAZE_RGB})`;
    context.setLineDash(usable ? [] : [6 * devicePixelRatio]);
    context.stroke();
    fillCircle(context, ...points.at(-1), 4 * devicePixelRatio);
  }
}

function fillCircle(context, x, y, radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fill();
}
