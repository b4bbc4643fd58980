// A part's whole story.
import { address, get, may, query, url } from "./api.js";
import { chip, fill, h, moment, onKeys, table } from "./dom.js";
import { measures, reasons, section } from "./evidence.js";
import { Stage } from "./stage.js";

const ANSWERS = { pass: "answered pass", reject: "answered reject", review: "escalated it", reinspect: "sent it for re-inspection" };
const TOLD = {
  answer: (event) =>
    [
      `${event.actor} ${ANSWERS[event.reinspect ? "reinspect" : event.outcome]}`,
      event.outcome === "reject" && event.label && `as ${event.label}`,
      event.is_blind && "in a blind audit",
      event.together && "with the other holds of its cause",
      event.explanation_missed && "and marked that the explanation misses the defect",
    ].filter(Boolean).join(" "),
  undo: (event) => `${event.actor} took an answer back`,
  label: (event) => `${event.actor} labelled it ${event.label} (${event.provenance})`,
  alert: (event) => `Alert: ${event.text}`,
  acknowledged: (event) => `${event.actor} acknowledged an alert`,
};

export default async function partPage(main) {
  const story = await get(url`/api/parts/${query.get("id")}`);
  const { decision, frames, label } = story;
  const stage = new Stage(story, { canMark: false });
  const revision = (each) => [h("div.row", chip(each.outcome), `Revision ${each.revision}${each.drives_gate ? ", to the gate" : ""}`), reasons(each.reasons)];
  const steps = [
    [decision.captured_at, "Captured"],
    ...story.events.map((event) => [event.at, [h("p", TOLD[event.kind](event)), event.note && h("p.written.quiet", event.note)]]),
    ...story.revisions.map((each) => [each.decided_at, revision(each)]),
  ].sort(([a], [b]) => new Date(a) - new Date(b));
  const facts = [
    ["Inspection", decision.inspection],
    ["Recipe", decision.recipe],
    ["Model", decision.model || "none"],
    ["Label", label ? `${label.label} (${label.provenance}, ${label.by})` : "none"],
    ...Object.entries(frames[0].metadata),
    ...decision.frames.filter((frame) => frame.image).map((frame) => [`View ${frame.view}`, h("a", { href: frame.image }, "the file as received")]),
  ];
  const side = h(
    "div.facts.stack",
    h("div.row", h("h2", decision.part), chip(decision.outcome), decision.outcome === "reject" && decision.label),
    h(
      "div.row",
      may("reviewer") && h("a.button", { href: address("/review", { part: decision.inspection }) }, decision.awaits_person ? "Review it" : "Override"),
      h("a", { href: address("/history", { part: decision.part, line: story.line }) }, `This part on ${story.line}`),
    ),
    section("Story", h("ol.story", steps.map(([at, what]) => h("li", h("time.quiet", moment(at)), h("div", what))))),
    frames.map((frame) => measures(frame, frames.length > 1)),
    section("Record", table([], facts)),
  );
  main.classList.add("fills");
  fill(main, h("div.bench", h("div.workbench", stage.element, h("aside", side))));
  onKeys((key) => stage.keys[key]);
  for (const view of stage.views.filter((each) => each.viewer && label?.marks[each.frame.id])) {
    const { boxes, mask, area } = label.marks[view.frame.id];
    await view.marks.load(boxes, mask && (await (await fetch(`/objects/${mask}`)).blob()), area);
  }
  stage.set();
}
