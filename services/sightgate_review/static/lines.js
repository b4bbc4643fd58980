import { address, get, may, post, url } from "./api.js";
import { causeCard } from "./causes.js";
import { chart } from "./chart.js";
import { OUTCOMES, ask, button, chip, clock, empty, fill, h, moment, partLink, percent, poll, update } from "./dom.js";
import { estimates } from "./estimates.js";

const PILES = { hold: ["to review", "/review"], engineer: ["for an engineer", "/review", "engineer"], audit: ["to audit", "/audit"], collect: ["to label", "/collect"] };

export default function linesPage(main, queues) {
  const cards = new Map();
  const grid = h("div.lines");
  fill(main, queues.length ? grid : empty("No line has run yet", "A line appears once ingest starts with its recipe."));

  function cardOf(name) {
    if (!cards.has(name)) {
      const parts = { head: h("div.row"), stop: h("div"), alerts: h("div.stack"), causes: h("div.stack"), flow: h("div.stack"), queue: h("div.row"), audits: h("div.figures"), latest: h("div") };
      cards.set(name, parts);
      grid.append(h("section.card.stack", { ariaLabel: name }, Object.values(parts)));
    }
    return cards.get(name);
  }

  poll(1, async () => {
    for (const line of await get("/api/lines")) {
      const card = cardOf(line.line);
      update(card.head, [line.line, line.model, line.risk, line.bound, !line.stopped], () => head(line));
      update(card.stop, line.stopped, (stop) => stop && h("p.callout.reject", `Stopped by ${stop.by || "a monitor"}, ${moment(stop.at)}. Every part is held. `, stop.note));
      update(card.alerts, line.alerts, (alerts) => alerts.map((alert) => alertCard(line.line, alert)));
      update(card.flow, [Math.round(line.per_minute), line.recent, line.strip], flow);
      update(card.audits, [line.escapes, line.false_rejects], () => line.model && estimates(line));
      update(card.latest, line.latest, (latest) => latest.map(decisionRow));
    }
  });
  return (lines) => {
    for (const line of lines) {
      const card = cardOf(line.line);
      update(card.queue, Object.keys(PILES).map((pile) => line[pile]), () => waiting(line));
      update(card.causes, line.causes.map((cause) => [cause.pile, cause.parts]), () => line.causes.map((cause) => causeCard(line.line, cause)));
    }
  };
}

function head({ line, model, risk, bound, stopped }) {
  async function resume() {
    const note = await ask({ title: `Resume ${line}`, label: "Why may it run again?", confirm: "Resume" });
    if (note !== null) await post(url`/api/lines/${line}/resume`, { note });
  }
  return [
    h("h2", line),
    h(`span.chip.${stopped ? "reject" : "pass"}`, stopped ? "Stopped" : "Running"),
    h("span.grow"),
    !stopped && may("reviewer") && button("Stop line", () => post(url`/api/lines/${line}/stop`), "reject"),
    stopped && (may("engineer") ? button("Resume", resume) : h("span.quiet", "An engineer can resume it")),
    h("p.quiet.whole", model ? `Model ${model}, ${risk} risk. Escape rate: ${bound}.` : "No model yet, so every part is held."),
  ];
}

function flow([perMinute, recent, strip]) {
  const total = Object.values(recent).reduce((sum, count) => sum + count, 0);
  const share = (outcome) => h("div", h(`strong.${outcome}`, total ? percent(recent[outcome] / total) : "-"), `${OUTCOMES[outcome].toLowerCase()}, of the last ${total}`);
  return [
    h("div.figures", h("div", h("strong", perMinute), "parts a minute"), Object.keys(OUTCOMES).map(share)),
    h("div.strip", { ariaHidden: "true" }, strip.map((outcome) => h(`i.${outcome}`))),
  ];
}

function waiting(line) {
  const links = Object.entries(PILES).filter(([pile]) => line[pile]);
  if (!links.length) return h("span.quiet", "Nothing to review, audit or label.");
  return links.map(([name, [text, path, pile]]) => h("a.button", { href: address(path, { line: line.line, pile }) }, `${line[name].toLocaleString()} ${text}`));
}

function decisionRow(decision) {
  const by = decision.decided_by && `by ${decision.decided_by}`;
  const label = decision.outcome === "reject" && decision.label;
  return h("div.decision", chip(decision.outcome), partLink(decision), h("span.quiet", [label, by].filter(Boolean).join(" ")), h("time.quiet", clock(decision.decided_at)));
}

function alertCard(line, alert) {
  const acknowledge = () => post(url`/api/lines/${line}/acknowledgements`, { alert: alert.id });
  return h(
    "div.callout.reject.stack",
    h("div.row", h("strong.capital", alert.kind.replaceAll("_", " ")), alert.view && h("span", `camera ${alert.view}`), h("time.quiet", moment(alert.raised_at))),
    h("p", alert.text),
    alert.chart && chart(alert.chart),
    h(
      "div.row",
      may(alert.action === "raise_audit_rate" ? "engineer" : "reviewer") && button("Acknowledge", acknowledge),
      alert.inspection && partLink({ inspection: alert.inspection, part: "Open the part" }),
      alert.action === "raise_audit_rate" && h("span.quiet", "More parts are audited until an engineer acknowledges it."),
    ),
  );
}
