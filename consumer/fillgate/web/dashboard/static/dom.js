// Elements are built from nodes and strings, never from markup, so an agent's words stay text.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const quiet = (text) => html("p", { class: "quiet" }, text);
export const toned = (isGood, text) => html("span", { class: isGood ? "good" : "bad" }, text);

// Leaves the page alone if nothing changed, so that a selection or a tooltip survives.
export function show(id, ...children) {
  const target = document.getElementById(id);
  const next = filled(target.cloneNode(false), {}, children);
  if (!next.isEqualNode(target)) target.replaceChildren(...next.childNodes);
}

// A heading that ends in "#" is that of a column of numbers.
export function table(headings, rows) {
  const cell = (tag, content, column) =>
    html(tag, { class: headings[column].endsWith("#") ? "number" : null }, content);
  return html(
    "table",
    {},
    html("tr", {}, headings.map((text, column) => cell("th", text.replace("#", ""), column))),
    rows.map((row) => html("tr", {}, row.map((content, column) => cell("td", content, column)))),
  );
}

export const clock = (instant) => new Date(instant).toISOString().slice(0, 19).replace("T", " ");

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 8 });
const PERCENT = new Intl.NumberFormat("en", {
  style: "percent",
  minimumFractionDigits: 2,
  signDisplay: "exceptZero",
});
export const number = (value) => (value === null ? "–" : NUMBER.format(value));
export const percent = (value) => (value === null ? "–" : PERCENT.format(value));
