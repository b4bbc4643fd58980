import { address, get, may, post, url } from "./api.js";
import { causeCard } from "./causes.js";
import { chart } from "./chart.js";
import { OUTCOMES, ask, button, chip, clock, empty, fill, h, moment, partLink, percent, poll, select, update } from "./dom.js";
import { estimates } from "./estimates.js";

const PILES = { hold: ["to review", "/review"], engineer: ["for an engineer", "/review", "engineer"], audit: ["to audit", "/audit"], collect: ["to label", "/collect"] };

export default function linesPage(main, queues) {
  const cards = new Map();
  const grid = h("div.lines");
  fill(main, queues.length ? grid : empty("No line has run yet", "A line appears once ingest starts with its recipe."));

  function cardOf(name) {
    if (!cards.has(name)) {
      const parts = { head: h("div.row"), product: h("div.row"), stop: h("div"), alerts: h("div.stack"), causes: h("div.stack"), flow: h("div.stack"), queue: h("div.row"), audits: h("div.figures"), latest: h("div") };
      cards.set(name, parts);
      grid.append(h("section.card.stack", { ariaLabel: name }, Object.values(parts)));
    }
    return cards.get(name);
  }

  poll(1, async () => {
    for (const line of await get("/api/lines")) {
      const card = cardOf(line.line);
      update(card.head, [line.line, line.model, line.risk, line.bound, !line.stopped, line.changeover.state], () => head(line));
      update(card.product, line.changeover, (changeover) => changeover.products.length > 0 && product(line.line, changeover));
      update(card.stop, line.stopped, (stop) => stop && h("p.callout.reject", `Stopped by ${stop.by || "a monitor"}, ${moment(stop.at)}. Every part is held. `, stop.note));
      update(card.alerts, line.alerts, (alerts) => alerts.map((alert) => alertCard(line.line, alert)));
      update(card.flow, [Math.round(line.per_minute), line.recent, line.strip], flow);
      update(card.audits, [line.escapes, line.false_rejects], () => line.model && estimates(line));
      update(card.latest, line.latest, (latest) => latest.map(decisionRow));
    }
  });
  return (lines) => {
    // Each product has queues of its own, named LINE:PRODUCT.
    for (const name of new Set(lines.map((each) => each.line.split(":")[0]))) {
      const [card, own] = [cardOf(name), lines.filter((each) => each.line.split(":")[0] === name)];
      const causes = own.flatMap((each) => each.causes.map((cause) => [each.line, cause]));
      update(card.queue, own.map((each) => Object.keys(PILES).map((pile) => each[pile])), () => waiting(own));
      update(card.causes, causes.map(([scope, cause]) => [scope, cause.pile, cause.parts]), () => causes.map((cause) => causeCard(...cause)));
    }
  };
}

function head({ line, model, risk, bound, stopped, changeover }) {
  const isReady = changeover.state === "done";
  async function resume() {
    const note = await ask({ title: `Resume ${line}`, label: "Why may it run again?", confirm: "Resume" });
    if (note !== null) await post(url`/api/lines/${line}/resume`, { note });
  }
  return [
    h("h2", line),
    stopped ? h("span.chip.reject", "Stopped") : h(`span.chip.${isReady ? "pass" : "review"}`, isReady ? "Running" : "Not ready"),
    h("span.grow"),
    !stopped && may("reviewer") && button("Stop line", () => post(url`/api/lines/${line}/stop`), "reject"),
    stopped && (may("engineer") ? button("Resume", resume) : h("span.quiet", "An engineer can resume it")),
    isReady && h("p.quiet.whole", model ? `Model ${model}, ${risk} risk. Escape rate: ${bound}.` : "No model yet, so every part is held."),
  ];
}

function product(line, { product: current, products, state, fault }) {
  const others = products.filter((name) => name !== current || fault);
  const next = select({ ariaLabel: "Next product" }, others.map((name) => [name]));
  async function changeOver() {
    const text = "Clear the line first. Parts that are on their way are held.";
    if ((await ask({ title: `Change ${line} over to ${next.value}?`, text, confirm: "Change over" })) !== null) await post(url`/api/lines/${line}/changeover`, { product: next.value });
  }
  return [
    h("span", "Product ", h("strong", current ?? "none")),
    h("span.grow"),
    may("reviewer") && others.length > 0 && [next, button("Change over", changeOver)],
    state === "pending" && h("p.callout.review.whole", "Its model is being loaded and tested. Meanwhile every part is held."),
    fault && h("p.callout.reject.whole", `Every part is held, because ${fault}`),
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

function waiting(queues) {
  const link = (queue, [name, [text, path, pile]]) =>
    h("a.button", { href: address(path, { line: queue.line, pile }) }, [queue[name].toLocaleString(), queue.line.split(":")[1], text].filter(Boolean).join(" "));
  const links = queues.flatMap((queue) => Object.entries(PILES).filter(([pile]) => queue[pile]).map((pile) => link(queue, pile)));
  return links.length ? links : h("span.quiet", "Nothing to review, audit or label.");
}

function decisionRow(decision) {
  const by = decision.decided_by && `by ${decision.decided_by}`;
  const label = decision.outcome === "reject" && decision.label;
  return h("div.decision", chip(decision.outcome), partLink(decision), h("span.quiet", [decision.product, label, by].filter(Boolean).join(" ")), h("time.quiet", clock(decision.decided_at)));
}

function alertCard(line, alert) {
  const acknowledge = () => post(url`/api/lines/${line}/acknowledgements`, { alert: alert.id });
  return h(
    "div.callout.reject.stack",
    h("div.row", h("strong.capital", alert.kind.replaceAll("_", " ")), alert.product && h("span", alert.product), alert.view && h("span", `camera ${alert.view}`), h("time.quiet", moment(alert.raised_at))),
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
