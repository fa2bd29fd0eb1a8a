// Draws WINDOW_SIZE consecutive fixations, because the whole scanpath of a long run is unreadable.
const WINDOW_SIZE = 20;
const fixations = JSON.parse(document.getElementById("fixations").textContent); // [start ms, duration ms, x px, y px]
const svg = document.getElementById("scanpath");
const slider = document.getElementById("position");
const unit = svg.viewBox.baseVal.width / 100;

function createShape(name, attributes, text = "") {
  const element = document.createElementNS(svg.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

function drawScanpath() {
  const first = Number(slider.value);
  const visible = fixations.slice(first, first + WINDOW_SIZE);
  svg.replaceChildren(createShape("polyline", { points: visible.map(([, , x, y]) => `${x},${y}`).join(" ") }));
  visible.forEach(([start, ms, x, y], index) => {
    const circle = createShape("circle", { cx: x, cy: y, r: unit * Math.min(4, Math.max(1.3, Math.sqrt(ms) / 11)) });
    circle.append(createShape("title", {}, `${ms} ms at ${(start / 1000).toFixed(2)} s`));
    svg.append(circle, createShape("text", { x, y, "font-size": 1.8 * unit }, index + 1));
  });
  document.getElementById("caption").textContent = visible.length
    ? `${first + 1}–${first + visible.length} of ${fixations.length}, from ${(visible[0][0] / 1000).toFixed(1)} s`
    : "No fixations";
}

slider.max = Math.max(0, fixations.length - WINDOW_SIZE);
slider.disabled = fixations.length <= WINDOW_SIZE;
slider.addEventListener("input", drawScanpath);
drawScanpath();
