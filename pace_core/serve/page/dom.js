// DOM and WebSocket helpers. Text is only ever inserted as `textContent`, never as markup.

export const getElement = (id) => document.getElementById(id);
export const token = new URLSearchParams(location.search).get("token");

/** Set an element's text, and its severity class: "good", "warn", "bad" or none. */
export function setText(id, text, severity) {
  const element = getElement(id);
  if (element.textContent !== text) element.textContent = text;
  for (const name of ["good", "warn", "bad"]) element.classList.toggle(name, name === severity);
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export function createSvgElement(tag, attributes, textContent = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return Object.assign(setAttributes(element, attributes), { textContent });
}

/** Open a WebSocket to the daemon, and dispatch each message to `handlers[message.type]`. */
export function openSocket(path, query, handlers) {
  const socket = new WebSocket(`ws://${location.host}${path}?${new URLSearchParams({ ...query, token })}`);
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    handlers[message.type]?.(message);
  };
  return socket;
}
