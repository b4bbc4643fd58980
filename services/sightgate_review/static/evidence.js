// Why a part has its outcome, and what the model measured against each limit.
import { url } from "./api.js";
import { h, percent } from "./dom.js";

export const section = (title, ...content) => h("section.stack", h("h3", title), content);

export function reasons(list) {
  const byHeadline = new Map();
  for (const { headline, text } of list) byHeadline.set(headline, [...(byHeadline.get(headline) ?? []), text]);
  return [...byHeadline].map(([headline, texts]) => h("div", h("strong", headline), texts.map((text) => h("p.quiet", text))));
}

/** `zones` are [kind, end], from `low` upwards. */
function gauge(label, value, low, zones, verdict) {
  const high = zones.at(-1)[1];
  const place = (at) => Math.min(100, Math.max(0, (100 * (at - low)) / (high - low)));
  const [kind] = zones.find(([, end]) => value <= end) ?? zones.at(-1);
  const bands = zones.map(([name, end], at) => h(`i.${name}`, { style: { width: `${place(end) - place(zones[at - 1]?.[1] ?? low)}%` } }));
  return h(
    "div.gauge",
    h("span", label),
    h("div.track", { role: "img", ariaLabel: `${label}: ${value.toFixed(2)}`, title: value.toFixed(3) }, bands, h("b", { style: { left: `${place(value)}%` } })),
    h(`span.${kind}`, verdict[kind]),
  );
}

function uncertainty(label, entropy, limit) {
  const zones = [["within", limit], ["review", Math.max(Math.LN2, 1.25 * limit, entropy)]];
  return gauge(label, entropy, 0, zones, { within: "sure", review: "unsure" });
}

export function measures({ evidence, view }, namesView) {
  if (!evidence) return null;
  const { pass_below, reject_from, max_novelty, max_layout, max_entropy } = evidence.limits;
  const margin = Math.max(2, reject_from - pass_below);
  const scoreZones = [["pass", pass_below], ["review", reject_from], ["reject", reject_from + margin]];
  const noveltyZones = [["within", max_novelty], ["review", 1.5 * Math.abs(max_novelty) + 1]];
  return section(
    namesView ? `The model, on view ${view}` : "The model",
    reject_from !== null && gauge("Defect score", evidence.defect_score, pass_below - margin, scoreZones, { pass: "low", review: "between", reject: "high" }),
    gauge("Novelty", evidence.novelty, Math.min(-2, max_novelty - 2), noveltyZones, { within: "familiar", review: "new" }),
    max_layout !== null && gauge("Layout", evidence.layout, 0, [["within", max_layout], ["review", 2 * max_layout]], { within: "usual", review: "unusual" }),
    uncertainty("Uncertainty", evidence.entropy, max_entropy),
    evidence.members.map((member) =>
      h(
        "div.member",
        h("div.row", h("span.quiet.grow", member.name.split(".")[0]), h(`strong.${member.label === "good" ? "pass" : "reject"}`, member.label), percent(member.confidence)),
        uncertainty("Uncertainty", member.entropy, max_entropy),
      ),
    ),
  );
}

export function examples(similar) {
  if (!similar.length) return h("p.quiet", "Parts that people have labelled on this line will appear here.");
  const example = ({ inspection, frame, label }) =>
    h("a", { href: `/part?id=${encodeURIComponent(inspection)}`, target: "_blank" }, h("img", { src: url`/api/frames/${inspection}/${frame}/thumbnail`, alt: "" }), label);
  return h("div.examples", similar.map(example));
}
