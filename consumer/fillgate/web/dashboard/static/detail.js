// One agent: its last verdict, its books and its audit trail.

import { Refused, get } from "./api.js";
import { frame, steps, tip } from "./charts.js";
import { clock, html, number, quiet, show, svg, table, toned } from "./dom.js";
import { skillPanels } from "./skill.js";

const RECORDS_MARKED = 200;
const RECORDS_LISTED = 40;

const heading = (text) => html("h3", {}, text);
const isVerdict = (record) => ["verdict", "restatement"].includes(record.type);
const claimName = (record) => `claim ${record.claim_id ?? `at offset ${record.offset}`}`;

function outcome(verdict) {
  const wrong = verdict.metrics.filter((metric) => metric.verdict !== "MATCH");
  const flaws = verdict.problem ?? wrong.map((m) => `${m.name} ${m.verdict}`).join(", ");
  return `${claimName(verdict)}: ${verdict.reconciled ? "reconciled" : flaws}`;
}

const SUMMARIES = {
  verdict: outcome,
  restatement: outcome,
  gate: (record) => [record.state, ...record.reasons].join(" "),
  fault: (record) => `${record.topic} offset ${record.offset}: ${record.cause}`,
  unjudged: (record) => `${record.cause}: ${record.offsets.length} set aside`,
  command: ({ command }) => `${command.type} by ${command.by}: ${command.why}`,
  skill: ({ skill }) => `${skill.state}, e-value ${number(skill.e_value)}`,
};

function claimed(verdict) {
  if (!verdict) return [quiet("No claim has been judged.")];
  const row = (metric) => [
    metric.name,
    number(metric.claimed),
    number(metric.recomputed),
    toned(metric.verdict === "MATCH", metric.verdict),
  ];
  return [
    verdict.problem
      ? toned(false, verdict.problem)
      : table(["Metric", "Claimed#", "Recomputed#", "Verdict#"], verdict.metrics.map(row)),
    quiet(`${claimName(verdict)}, as of ${clock(verdict.as_of)}`),
  ];
}

function pnlChart(curve, records, now) {
  const points = curve.points.map(([at, total]) => [Date.parse(at), Number(total)]);
  if (!points.length) return quiet("The evidence gives no PnL.");
  const end = Date.parse(curve.unknown_from ?? now);
  const verdicts = records.filter(isVerdict).reverse();
  const gates = records.filter((record) => record.type === "gate");
  const blocks = gates.filter((g, n) => g.state === "BLOCKED" && gates[n + 1]?.state === "OPEN");
  const marked = [...verdicts.map((v) => v.as_of), ...blocks.map((block) => block.step.at)];
  const chart = frame({
    title: "Realized PnL",
    width: 600,
    height: 190,
    xs: [points[0][0], points.at(-1)[0], end, ...marked.map(Date.parse)],
    ys: [0, ...points.map(([, total]) => total)],
    xLabel: clock,
  });
  const block = (gate) => {
    const x = chart.x(Date.parse(gate.step.at));
    const line = { class: "block bad", x1: x, x2: x, y1: chart.top, y2: chart.bottom };
    return svg("line", line, tip(gate.reasons.join(", ")));
  };
  const dot = (verdict) => {
    const at = Date.parse(verdict.as_of);
    const total = points.findLast(([time]) => time <= at)?.[1] ?? 0;
    const place = { cx: chart.x(at), cy: chart.y(total), r: 3 };
    return svg("circle", { class: verdict.reconciled ? "good" : "bad", ...place }, tip(outcome(verdict)));
  };
  const line = steps(chart, [[points[0][0], 0], ...points, [end, points.at(-1)[1]]]);
  chart.root.append(line, ...blocks.map(block), ...verdicts.map(dot));
  return chart.root;
}

function curves(books, records) {
  if (!books.curves.length) return [heading("Realized PnL"), quiet("Nothing is realized yet.")];
  const legend = [toned(true, "● reconciled"), " ", toned(false, "● refused ┆ gate blocked")];
  return books.curves.flatMap((curve) => [
    heading(`Realized PnL ${curve.currency}`),
    pnlChart(curve, records, books.at),
    curve.unknown_from && quiet(`Unknown from ${clock(curve.unknown_from)}.`),
    html("p", {}, legend),
  ]);
}

function positions(books) {
  const row = (held) => [
    [held.account, held.symbol].filter(Boolean).join(" "),
    ...[held.qty, held.average_cost, held.mark, held.unrealized].map(number),
  ];
  const headings = ["Symbol", "Quantity#", "Average cost#", "Mark#", "Unrealized#"];
  return books.positions.length ? table(headings, books.positions.map(row)) : quiet("Flat.");
}

function trail(records) {
  const row = (record) => [
    clock(record.step.at),
    String(record.seq),
    record.type,
    SUMMARIES[record.type]?.(record) ?? "",
  ];
  return table(["Time (UTC)", "Seq#", "Type", "What"], records.slice(0, RECORDS_LISTED).map(row));
}

async function showBooks(agent, records, isWanted) {
  const books = await get("dashboard/books", { agent }).catch((error) => error);
  if (!isWanted()) return;
  if (books.status === "ready") {
    show("curve", curves(books, records));
    show("positions", heading("Open positions"), positions(books));
    show("skill", books.skill && skillPanels(books.skill));
  } else {
    const progress = `Reading the log: ${number(books.read)} of ${number(books.of)}`;
    show("curve", heading("Realized PnL"), quiet(books.message ?? progress));
    show("positions");
  }
}

export async function showDetail(agent, isWanted) {
  try {
    const [audit, verdicts] = await Promise.all([
      get("v1/audit", { agent, limit: RECORDS_MARKED }),
      get("v1/verdicts", { agent, limit: 1 }),
    ]);
    if (!isWanted()) return;
    const records = audit.records.map((entry) => entry.record);
    show("claim", heading("Last claim judged"), claimed(verdicts.records[0]?.record));
    show("trail", heading("Audit trail"), trail(records));
    await showBooks(agent, records, isWanted);
  } catch (error) {
    const cause = error instanceof Refused ? error.message : "the gate did not answer";
    if (isWanted()) show("trail", heading("Audit trail"), quiet(`Could not be read: ${cause}`));
  }
}
