// One part in front of a reviewer.
import { ask, button, chip, clock, h, moment, partLink } from "./dom.js";
import { examples, measures, reasons, section } from "./evidence.js";
import { Stage } from "./stage.js";

// A key that bounces must not pass a part that nobody has seen.
const SEEN_MILLISECONDS = 250;

export class Task {
  /** `on` has answer(task, body), skip() and undo(). */
  constructor(data, on) {
    Object.assign(this, { data, item: data.item, stage: new Stage(data, { canMark: true }) });
    const frames = [...new Set([data.frames[data.first_frame], ...data.frames])];
    const suggested = frames[0].evidence?.defect_label;
    const note = h("input", { placeholder: "Note (T)", ariaLabel: "Note", maxLength: 2000 });
    const missed = h("input", { type: "checkbox" });
    const answer = (outcome, label) =>
      on.answer(this, { revision: data.revision, outcome, label, note: note.value, marks: this.stage.marks, explanation_missed: missed.checked });
    const newClass = async () => {
      const label = await ask({ title: "Reject with a new class", label: "Class", confirm: "Reject", maxLength: 60 });
      if (label) answer("reject", label);
    };
    this.pass = Object.assign(button("Pass", () => answer("pass"), "pass.big", "P"), { disabled: true });
    this.keys = {
      ...this.stage.keys,
      ...Object.fromEntries(data.classes.slice(0, 9).map((label, at) => [at + 1, () => answer("reject", label)])),
      p: () => this.pass.click(),
      r: suggested ? () => answer("reject", suggested) : null,
      n: newClass,
      e: () => answer("review"),
      s: on.skip,
      t: () => note.focus(),
      f: () => (missed.checked = this.stage.hasHeat && !missed.checked),
    };
    this.unseen = h("p.quiet");
    const answers = h(
      "div.answers.stack",
      this.unseen,
      h("div.row", this.pass, suggested && button(`Reject: ${suggested}`, this.keys.r, "reject.big", "R")),
      h("div.row", h("span.quiet", "Reject as"), data.classes.map((label, at) => button(label, () => answer("reject", label), "class", at < 9 ? String(at + 1) : "")), button("New class", newClass, "class", "N")),
      h("div.row", button("Escalate", this.keys.e, "", "E"), button("Skip", on.skip, "", "S"), note),
      this.stage.hasHeat && h("label.check", missed, h("kbd", { ariaHidden: "true" }, "F"), "The explanation misses the defect"),
    );
    const facts = h(
      "div.facts.stack",
      heading(data),
      data.is_blind ? h("p.quiet", "Judge this part by yourself. What the model said is shown once you have answered.") : reasons(data.reasons),
      data.is_second && !data.events.length && h("p.callout.review", "Another person has answered. Yours is the second opinion."),
      data.events.map(({ actor, outcome, label, note, at }) => h("p.callout.review", `${actor}, ${clock(at)}: ${outcome === "review" ? "escalated" : `${outcome} (${label})`}. `, note)),
      frames.map((frame) => measures(frame, frames.length > 1)),
    );
    const guidance = [data.criteria && section("Reject criteria", h("p.written", data.criteria)), data.similar && section("Similar labelled parts", examples(data.similar))];
    if (guidance.some(Boolean)) this.stage.element.append(h("div.guidance", guidance));
    this.element = h("div.workbench", this.stage.element, h("aside", facts, answers));
  }

  async wasShown() {
    this.stage.set({ tool: "pan" });
    this.pass.disabled = true;
    await Promise.all([this.stage.ready, this.#allSeen()]);
    setTimeout(() => (this.pass.disabled = false), SEEN_MILLISECONDS);
  }

  /** A modality behind another may hold the only sign of a defect. */
  #allSeen() {
    return new Promise((resolve) => {
      this.stage.onchange = () => {
        const names = this.stage.unseen.map((view) => view.frame.view);
        this.unseen.textContent = names.length ? `To pass this part, look at ${names.join(", ")} first (W).` : "";
        if (!names.length) resolve();
      };
      this.stage.onchange();
    });
  }
}

function heading({ decision, line, due }) {
  if (!decision) return h("div", h("h2", "Blind audit"), h("p.quiet", line));
  return h("div", h("div.row", h("h2", partLink(decision)), chip(decision.outcome)), h("p.quiet", `${line}, due ${moment(due)}`));
}
