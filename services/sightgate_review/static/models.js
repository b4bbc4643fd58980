// Each line's model, its training job, and the candidate that may replace it.
import { call, get, may, post, url } from "./api.js";
import { ask, button, chip, counted, empty, fill, h, moment, partLink, percent, poll, select, table, update } from "./dom.js";

const STRATEGIES = [["heads", "New heads"], ["continued", "Continue the present heads"], ["full", "Full fine-tune"]];
const STATES = { shadow: ["review", "In shadow"], ready: ["pass", "Ready"], refused: ["reject", "Refused"], stale: ["within", "Out of date"] };
const GATES = { met: ["pass", "Met"], failed: ["reject", "Failed"], unknown: ["review", "Unknown"] };

const tag = ([tone, text]) => h(`span.chip.${tone}`, text);
const list = (counts) => Object.entries(counts).sort().map(([name, count]) => `${count} ${name}`).join(", ") || "none";
const total = (counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);
const facts = (model) => h("p.quiet", `Trained on ${list(model.frames)}. Escape rate: ${model.bound}.`);
const link = (trial) => partLink({ inspection: trial.id, part: trial.part });

export default function modelsPage(main, queues) {
  const [cards, all] = [new Map(), h("div.stack.wide")];
  fill(main, queues.length ? all : empty("No line has run yet", "A line appears once ingest starts with its recipe."));
  poll(1, async () => {
    for (const line of await get("/api/models")) {
      if (!cards.has(line.line)) {
        cards.set(line.line, { head: h("div.stack"), actions: h("div.row"), job: h("div.stack"), candidate: h("div.stack"), shadow: h("div.stack"), past: h("div.stack") });
        all.append(h("section.card.stack", { ariaLabel: line.line }, Object.values(cards.get(line.line))));
      }
      const card = cards.get(line.line);
      const isTraining = ["queued", "running"].includes(line.job?.state);
      update(card.head, [line.model, line.is_loading, line.labels], () => head(line));
      update(card.actions, [isTraining, line.model?.id, line.may_roll_back], () => may("engineer") && actions(line, isTraining));
      update(card.job, line.job, (latest) => latest && job(latest, isTraining));
      update(card.candidate, { ...line.candidate, shadow: null }, () => line.candidate && candidate(line));
      update(card.shadow, line.candidate?.shadow ?? null, (run) => run?.parts > 0 && shadow(run, line.model));
      update(card.past, [line.releases, line.datasets], past);
    }
  });
}

function head({ line, model, is_loading, labels }) {
  return [
    h("div.row", h("h2", line), model ? h("code", model.id) : h("span.quiet", "No model yet, so every part is held."), is_loading && tag(["review", "Not yet taken up by the line"])),
    model && facts(model),
    h("p.quiet", `Labels from the line: ${list(labels)}.`),
  ];
}

function actions({ line, model, strategy, may_roll_back }, isTraining) {
  const how = select({ ariaLabel: "Strategy", value: strategy }, STRATEGIES);
  async function rollBack() {
    const note = await ask({ title: `Take ${model.id} out of use?`, text: "The line returns to what it had before.", label: "Why?", confirm: "Roll back" });
    if (note !== null) await post(url`/api/lines/${line}/rollback`, { model: model.id, note });
  }
  return [
    isTraining ? button("Cancel training", () => call("DELETE", url`/api/lines/${line}/training`)) : [button("Train", () => post(url`/api/lines/${line}/training`, model ? { strategy: how.value } : {})), model && how],
    h("span.grow"),
    may_roll_back && button("Roll back", rollBack),
  ];
}

function job({ state, cause, message, share, requested_at }, isTraining) {
  const started = `${moment(requested_at)}, ${cause}`;
  if (isTraining) return [h("div.row", h("progress.grow", { value: share, ariaLabel: "Training" }), h("span.quiet", `${message} ${percent(share)}`)), h("p.quiet", started)];
  if (state === "done") return h("details", h("summary.quiet", `Trained: ${started}`), h("p.quiet", message));
  return h(`p.callout.${state === "failed" ? "reject" : "within"}`, `Training (${started}) ${state === "failed" ? "failed" : "stopped"}: ${message}`);
}

function candidate({ line, model, candidate: own }) {
  const unknown = own.gates.filter((gate) => gate.status === "unknown").map((gate) => gate.name);
  async function approve() {
    const text = unknown.length ? `Not measured: ${unknown.join(", ")}.` : "The line takes it up within seconds.";
    const note = await ask({ title: `Release ${own.id} on ${line}?`, text, label: unknown.length ? "Why may it be released?" : "Note", required: unknown.length > 0, confirm: "Release" });
    if (note !== null) await post(url`/api/lines/${line}/approval`, { model: own.id, note });
  }
  async function waive(trial) {
    const note = await ask({ title: `Allow models to pass ${trial.part}?`, label: "Why?", confirm: "Waive" });
    if (note !== null) await post(url`/api/lines/${line}/waivers`, { part: trial.id, note });
  }
  const isThin = model && total(own.frames) < total(model.frames);
  return [
    h("div.row.divided", h("h3", "Candidate"), h("code", own.id), tag(STATES[own.state]), h("span.grow"), h("a", { href: url`/api/reports/${own.job}`, target: "_blank" }, "Report")),
    facts(own),
    isThin && h("p.callout.review", "It has learnt from fewer frames than the model in use. Add those with “sightgate dataset import”, and train again."),
    table(["Gate", "", ""], own.gates.map((gate) => [h("span.capital.label", gate.name), tag(GATES[gate.status]), gate.text])),
    own.escaping.length > 0 && table(["Past escape that passes again", "Class", ""], own.escaping.map((trial) => [link(trial), trial.label, may("engineer") && button("Waive", () => waive(trial))])),
    h("div.row", may("engineer") && [own.state === "ready" && button("Approve", approve, "primary"), button("Dismiss", () => post(url`/api/lines/${line}/dismissal`, { model: own.id }))], h("span.quiet", own.state === "refused" ? "It fails a gate." : own.explanation)),
  ];
}

function shadow({ parts, labelled, differing, disagreements }, model) {
  const row = (trial) => [link(trial), chip(trial.candidate.outcome), trial.current ? chip(trial.current.outcome) : "", trial.label ?? h("span.quiet", "not seen")];
  return [
    h("h3", "In shadow"),
    h("p.quiet", `${counted(differing, "disagreement")} in ${counted(parts, "part")}, of which people have seen ${labelled}.`),
    differing > 0 && table(["Part", "Candidate", model ? "In use" : "", "Person"], disagreements.map(row)),
  ];
}

function past([releases, datasets]) {
  const release = (each) => [moment(each.released_at), each.is_rollback ? "Rollback" : "Release", h("code", each.model || "no model"), each.approved_by || "automatic"];
  const version = (each) => [h("code", each.id), moment(each.created_at), list(each.train), list(each.gate), list(each.provenance)];
  return [
    releases.length > 0 && h("details", h("summary.quiet", "Releases"), table(["When", "", "Model", "By"], releases.map(release))),
    datasets.length > 0 && h("details", h("summary.quiet", "Data-set versions"), table(["Version", "Made", "Training", "Gate set", "Provenance"], datasets.map(version))),
  ];
}
