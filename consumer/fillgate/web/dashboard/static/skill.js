import { frame, steps, tip } from "./charts.js";
import { clock, html, number, percent, quiet, svg, table } from "./dom.js";

const SIZE = { width: 340, height: 150 };
const LOWEST_E_VALUE = 0.001;

const panel = (title, ...content) => html("div", {}, html("h3", {}, title), ...content);

function edges(skill) {
  const row = (edge) => [
    String(edge.horizon),
    percent(edge.agent_mean),
    percent(edge.null_mean),
    edge.degenerate && edge.acting ? "degenerate" : percent(edge.edge_a),
    number(edge.acting),
  ];
  return table(["Sessions", "Agent#", "Always-BUY#", "Edge#", "Calls#"], skill.edges.map(row));
}

function eValues(skill) {
  if (!skill.e_values.length) return quiet("No session has been scored.");
  const level = (value) => Math.log10(Math.max(value, LOWEST_E_VALUE));
  const points = skill.e_values.map(([day, value]) => [Date.parse(day), level(value)]);
  const levels = [0, level(skill.threshold), ...points.map(([, value]) => value)];
  const chart = frame({
    ...SIZE,
    title: "The e-value over time",
    xs: points.map(([day]) => day),
    ys: [Math.floor(Math.min(...levels)), Math.ceil(Math.max(...levels))],
    xLabel: (day) => clock(day).slice(0, 10),
    yLabel: (power) => (power % 1 ? "" : power > 4 ? `1e${power}` : number(10 ** power)),
  });
  const height = chart.y(level(skill.threshold));
  chart.root.append(
    svg("line", { class: "threshold good", x1: chart.left, x2: chart.right, y1: height, y2: height }),
    chart.text(chart.left + 4, height - 4, "start", `threshold ${number(skill.threshold)}`),
    steps(chart, points),
  );
  return chart.root;
}

function byConfidence(skill) {
  const means = Object.entries(skill.by_confidence);
  if (means.every(([, mean]) => mean === null)) return quiet("Too few distinct confidences.");
  const ys = [0, ...means.map(([, mean]) => Number(mean))];
  const chart = frame({ ...SIZE, title: "Return by confidence", xs: [0, 3], ys, yLabel: percent });
  means.forEach(([name, mean], n) => {
    const [zero, end] = [chart.y(0), chart.y(Number(mean))];
    const across = { x: chart.x(n + 0.25), width: chart.x(0.5) - chart.x(0) };
    const down = { y: Math.min(zero, end), height: Math.abs(zero - end) };
    chart.root.append(
      svg("rect", { class: mean < 0 ? "bad" : "good", ...across, ...down }, tip(percent(mean))),
      chart.text(chart.x(n + 0.5), SIZE.height - 4, "middle", `${name} ${percent(mean)}`),
    );
  });
  return chart.root;
}

export const skillPanels = (skill) =>
  html(
    "div",
    { class: "panels" },
    panel("Edge over the null", edges(skill)),
    panel("E-value", eValues(skill)),
    panel(`Return over ${skill.horizon} sessions, by confidence`, byConfidence(skill)),
  );
