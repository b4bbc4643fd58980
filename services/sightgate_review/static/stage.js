// All of a part's views, with the tools to look at them and mark them.
import { get, may, post, url } from "./api.js";
import { chip, counted, fill, h, select, toggle } from "./dom.js";
import { blobOf } from "./marks.js";
import { Pane } from "./pane.js";
import { zoomButtons, zoomKeys } from "./viewer.js";

const TOOLS = { pan: ["Move", "D"], box: ["Box", "B"], brush: ["Paint", "M"], erase: ["Erase", "X"], area: ["Area", "A"] };
const OWN_METHOD = "heat-map";
const PATIENCE_SECONDS = 600;
// They last from one part to the next.
const settings = { tool: "pan", showsHeat: true, showsOwnMap: false, opacity: 0.4 };

export class Stage {
  #alone = null;
  #method = OWN_METHOD;
  // The number of the spot that was zoomed to last.
  #spot = -1;

  /** Starts loading the pictures, so a stage that is made early shows at once. */
  constructor({ ref, frames, methods, aligned, first_frame }, { canMark }) {
    this.methods = may("reviewer") && methods;
    this.caption = h("p.quiet", { role: "status" });
    const numbered = frames.map((frame, number) => ({ number, frame, path: url`/api/frames/${ref}/${number}` }));
    const groups = Map.groupBy(numbered, ({ frame, number }) => aligned.find((group) => group.includes(frame.view)) ?? number);
    this.panes = [...groups.values()].map((group) => new Pane(group, first_frame, settings));
    // The one that caused the hold comes first.
    const views = this.panes.flatMap((pane) => pane.views);
    this.views = [...new Set([views.find((view) => view.number === first_frame), ...views])];
    this.ready = Promise.all(views.map((view) => view.ready));
    this.spots = this.#readable.flatMap((view) => view.spots.map((box) => ({ view, box })));
    this.canMark = canMark && this.#readable.length > 0;
    this.hasHeat = this.#mapped.length > 0;
    this.grid = h("div.panes", this.panes.map((pane) => pane.element));
    this.toolbar = h("div.row.toolbar");
    this.element = h("div.stage", this.toolbar, this.caption, this.grid);
    const inTurn = [...new Set(this.views.map((view) => view.pane))];
    this.keys = {
      ...zoomKeys((work) => this.panes.forEach((pane) => pane.shown.viewer && work(pane.shown.viewer))),
      v: () => this.#showAlone(inTurn[inTurn.indexOf(this.#alone) + 1] ?? null),
      w: () => (this.panes.forEach((pane) => pane.element.hidden || pane.show(pane.next)), this.set()),
      z: () => this.#zoomToNextSpot(),
      o: () => this.set({ showsOwnMap: !settings.showsOwnMap, showsHeat: true }),
      h: () => this.set({ showsHeat: !settings.showsHeat }),
      "[": () => this.set({ opacity: Math.max(0.1, settings.opacity - 0.15), showsHeat: true }),
      "]": () => this.set({ opacity: Math.min(1, settings.opacity + 0.15), showsHeat: true }),
      ...(this.canMark && {
        ...Object.fromEntries(Object.entries(TOOLS).map(([tool, [, key]]) => [key.toLowerCase(), () => this.set({ tool })])),
        g: () => this.#propose(),
        c: () => (this.views.forEach((view) => view.marks.clear()), this.set()),
      }),
    };
    this.#showAlone(null);
  }

  get #readable() {
    return this.views.filter((view) => view.viewer);
  }

  get #mapped() {
    return this.#readable.filter((view) => view.frame.heat);
  }

  /** By frame number. */
  get marks() {
    return Object.fromEntries(this.#readable.map((view) => [view.number, view.marks]));
  }

  /** Modalities that have not been shown, but for those that the model is known to have passed. */
  get unseen() {
    return this.views.filter((view) => !view.isSeen && view.frame.outcome !== "pass");
  }

  #pick(view) {
    if (view === view.pane.shown) return this.#showAlone(this.#alone ? null : view.pane);
    view.pane.show(view);
    this.set();
  }

  /** With null, shows all panes. */
  #showAlone(pane) {
    this.#alone = pane;
    for (const each of this.panes) each.element.hidden = Boolean(pane) && each !== pane;
    this.grid.style.setProperty("--columns", pane ? 1 : Math.ceil(Math.sqrt(this.panes.length)));
    this.set();
  }

  /** After the last comes the whole frame. */
  #zoomToNextSpot() {
    this.spots[this.#spot]?.view.pane.shown.viewer?.zoomBy(0);
    this.#spot = this.#spot + 1 < this.spots.length ? this.#spot + 1 : -1;
    const { view, box } = this.spots[this.#spot] ?? {};
    if (view && view.pane.mapped !== view) view.pane.show(view);
    this.#showAlone(this.#alone && (view?.pane ?? this.#alone));
    view?.pane.shown.viewer.zoomTo(box);
  }

  async #propose() {
    for (const view of this.#mapped) {
      const { boxes, mask } = await get(`${view.path}/proposal`);
      await view.marks.load(boxes, blobOf(mask));
    }
    this.set({ tool: "brush", showsHeat: false });
  }

  async #explain(method) {
    const isWanted = () => this.#method === method && this.element.isConnected;
    this.#method = method;
    this.#mapped.forEach((view) => view.showHeat(method === OWN_METHOD ? view.frame.heat : null));
    this.set({ showsHeat: true });
    fill(this.caption, method !== OWN_METHOD && "Working it out. You can answer meanwhile.");
    if (method === OWN_METHOD) return;
    const notes = [];
    for (const view of this.#mapped) {
      const path = `${view.path}/explanations/${method}`;
      let found = null;
      await post(path);
      for (let waited = 0; isWanted() && waited < PATIENCE_SECONDS && !(found = await get(path)); waited += 0.5) {
        await new Promise((resolve) => setTimeout(resolve, 500));
      }
      if (!isWanted()) return;
      await view.showHeat(found?.heat);
      if (found?.picture) notes.push(h("a", { href: found.picture, target: "_blank" }, h("img.features", { src: found.picture, alt: `View ${view.frame.view}` })));
      else if (!found?.heat) notes.push(h("strong.review", ` ${found?.error ?? "No answer came. Is the explanation service running?"}`));
    }
    if (isWanted()) fill(this.caption, this.methods[method].description, notes);
  }

  /** With no changes, brings the toolbar and the panes up to date. */
  set(changes = {}) {
    Object.assign(settings, changes);
    const pressed = (label, key, isOn = null) => toggle(label, this.keys[key.toLowerCase()], key, isOn);
    const showPanes = () => this.panes.forEach((pane) => pane.show());
    const fade = (event) => ((settings.opacity = Number(event.target.value)), showPanes());
    fill(
      this.toolbar,
      this.hasHeat && [
        pressed("Map", "H", settings.showsHeat),
        h("input", { type: "range", min: 0.1, max: 1, step: 0.05, value: settings.opacity, ariaLabel: "Heat map strength", oninput: fade }),
        this.methods && select({ ariaLabel: "Method", className: "method", value: this.#method, onchange: (event) => this.#explain(event.target.value) }, Object.entries(this.methods).map(([name, { title }]) => [name, title])),
      ],
      this.canMark && [
        Object.entries(TOOLS).map(([tool, [label, key]]) => pressed(label, key, settings.tool === tool)),
        this.hasHeat && pressed("Propose", "G"),
        pressed("Clear", "C"),
      ],
      this.panes.length > 1 && pressed("View", "V"),
      zoomButtons(this.keys, this.spots.length > 0 && pressed(this.#spot < 0 ? counted(this.spots.length, "spot") : `${this.#spot + 1} of ${this.spots.length}`, "Z")),
    );
    for (const pane of this.views.length > 1 ? this.panes : []) {
      const isGroup = pane.views.length > 1;
      const tab = (view) => toggle([view.frame.view, view.frame.outcome && chip(view.frame.outcome)], () => this.#pick(view), "", isGroup ? view === pane.shown : null);
      fill(pane.caption, pane.views.map(tab), isGroup && pressed("Switch", "W"), settings.showsHeat && pane.mayBorrow && pressed(`Map of ${pane.mapped.frame.view}`, "O"));
    }
    showPanes();
    this.onchange?.();
  }
}
