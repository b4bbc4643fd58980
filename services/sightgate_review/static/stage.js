// All of a part's views, with the tools to look at them and mark them.
import { get, may, post } from "./api.js";
import { button, chip, fill, h, select } from "./dom.js";
import { Viewer, bytesOf } from "./viewer.js";

const TOOLS = { pan: ["Move", "D"], box: ["Box", "B"], brush: ["Paint", "M"], erase: ["Erase", "X"], area: ["Area", "A"] };
const OWN_METHOD = "heat-map";
const PATIENCE_SECONDS = 600;
// They last from one part to the next.
const settings = { tool: "pan", showsHeat: true, opacity: 0.4 };

export class Stage {
  #alone = -1;
  #method = OWN_METHOD;

  /** Starts loading the pictures, so a stage that is made early shows at once. */
  constructor({ ref, frames, methods }, { canMark }) {
    this.methods = may("reviewer") && methods;
    this.caption = h("p.quiet", { role: "status" });
    this.viewers = frames.map((frame, number) => (frame.fault ? null : new Viewer(ref, number, frame, settings)));
    this.ready = Promise.all(this.#shown.map((viewer) => viewer.ready));
    this.panes = frames.map((frame, number) =>
      h(
        "figure.pane",
        this.viewers[number]?.element ?? h("p.quiet", frame.fault),
        frames.length > 1 && h("figcaption", button([frame.view, frame.outcome && chip(frame.outcome)], () => this.#showAlone(this.#alone < 0 ? number : -1))),
      ),
    );
    this.canMark = canMark && this.#shown.length > 0;
    this.hasHeat = this.#shown.some((viewer) => viewer.heat);
    this.grid = h("div.panes", this.panes);
    this.toolbar = h("div.row.toolbar");
    this.element = h("div.stage", this.toolbar, this.caption, this.grid);
    this.keys = {
      "+": () => this.#each((viewer) => viewer.zoomBy(1.6)),
      "=": () => this.keys["+"](),
      "-": () => this.#each((viewer) => viewer.zoomBy(1 / 1.6)),
      0: () => this.#each((viewer) => viewer.zoomBy(0)),
      ArrowLeft: () => this.#each((viewer) => viewer.nudge(-1, 0)),
      ArrowRight: () => this.#each((viewer) => viewer.nudge(1, 0)),
      ArrowUp: () => this.#each((viewer) => viewer.nudge(0, -1)),
      ArrowDown: () => this.#each((viewer) => viewer.nudge(0, 1)),
      v: () => this.#showAlone(this.#alone + 1 < frames.length ? this.#alone + 1 : -1),
      h: () => this.set({ showsHeat: !settings.showsHeat }),
      "[": () => this.set({ opacity: Math.max(0.1, settings.opacity - 0.15), showsHeat: true }),
      "]": () => this.set({ opacity: Math.min(1, settings.opacity + 0.15), showsHeat: true }),
      ...(this.canMark && {
        ...Object.fromEntries(Object.entries(TOOLS).map(([tool, [, key]]) => [key.toLowerCase(), () => this.set({ tool })])),
        g: () => this.#propose(),
        c: () => this.#each((viewer) => (viewer.marks.clear(), viewer.redraw())),
      }),
    };
    this.#showAlone(-1);
  }

  get #shown() {
    return this.viewers.filter(Boolean);
  }

  /** By frame number. */
  get marks() {
    return Object.fromEntries(this.viewers.flatMap((viewer, number) => (viewer ? [[number, viewer.marks]] : [])));
  }

  #each(work) {
    return this.#shown.map(work);
  }

  #showAlone(number) {
    this.#alone = number;
    this.panes.forEach((pane, at) => (pane.hidden = number >= 0 && at !== number));
    this.grid.style.setProperty("--columns", number < 0 ? Math.ceil(Math.sqrt(this.panes.length)) : 1);
  }

  async #propose() {
    for (const viewer of this.#shown.filter((each) => each.frame.heat)) {
      const { boxes, mask } = await get(`${viewer.path}/proposal`);
      await viewer.marks.load(boxes, new Blob([bytesOf(mask)]));
    }
    this.set({ tool: "brush", showsHeat: false });
  }

  async #explain(method) {
    const isWanted = () => this.#method === method && this.element.isConnected;
    const viewers = this.#shown.filter((each) => each.frame.heat);
    this.#method = method;
    viewers.forEach((viewer) => viewer.showHeat(method === OWN_METHOD ? viewer.frame.heat : null));
    this.set({ showsHeat: true });
    fill(this.caption, method !== OWN_METHOD && "Working it out. You can answer meanwhile.");
    if (method === OWN_METHOD) return;
    const notes = [];
    for (const viewer of viewers) {
      const path = `${viewer.path}/explanations/${method}`;
      let found = null;
      await post(path);
      for (let waited = 0; isWanted() && waited < PATIENCE_SECONDS && !(found = await get(path)); waited += 0.5) {
        await new Promise((resolve) => setTimeout(resolve, 500));
      }
      if (!isWanted()) return;
      viewer.showHeat(found?.heat);
      if (found?.picture) notes.push(h("a", { href: found.picture, target: "_blank" }, h("img.features", { src: found.picture, alt: `View ${viewer.frame.view}` })));
      else if (!found?.heat) notes.push(h("strong.review", ` ${found?.error ?? "No answer came. Is the explanation service running?"}`));
    }
    fill(this.caption, this.methods[method].description, notes);
  }

  /** With no changes, brings the toolbar up to date. */
  set(changes = {}) {
    Object.assign(settings, changes);
    const pressed = (label, key, isOn) => Object.assign(button(label, this.keys[key.toLowerCase()], "", key), { ariaPressed: isOn });
    const fade = (event) => ((settings.opacity = Number(event.target.value)), this.#each((viewer) => viewer.redraw()));
    fill(
      this.toolbar,
      this.hasHeat && [
        pressed("Map", "H", settings.showsHeat),
        h("input", { type: "range", min: 0.1, max: 1, step: 0.05, value: settings.opacity, ariaLabel: "Heat map strength", oninput: fade }),
        this.methods && select({ ariaLabel: "Method", className: "method", value: this.#method, onchange: (event) => this.#explain(event.target.value) }, Object.entries(this.methods).map(([name, { title }]) => [name, title])),
      ],
      this.canMark && [
        Object.entries(TOOLS).map(([tool, [label, key]]) => pressed(label, key, settings.tool === tool)),
        this.hasHeat && pressed("Propose", "G", null),
        pressed("Clear", "C", null),
      ],
      h("span.grow"),
      this.panes.length > 1 && pressed("View", "V", null),
      h("span.row", Object.assign(button("−", this.keys["-"]), { ariaLabel: "Zoom out" }), Object.assign(button("+", this.keys["+"]), { ariaLabel: "Zoom in" }), pressed("Fit", "0", null)),
    );
    this.#each((viewer) => viewer.redraw());
  }
}
