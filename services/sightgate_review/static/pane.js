// A part's views, and the panes that show them. Aligned modalities share a pane, its zoom and its position.
import { h } from "./dom.js";
import { Marks, blobOf, tint } from "./marks.js";
import { Viewer, wholeFrame } from "./viewer.js";

// In screen pixels: the least that a spot's ring measures, and the room that it leaves around the spot.
const RING = 36;
const RING_ROOM = 8;

/** One frame, and the viewer's layer for it: a heat map, rings around its spots, and the marks. */
class View {
  isSeen = false;

  constructor(pane, { number, path, frame }) {
    Object.assign(this, { pane, number, path, frame, spots: frame.spots ?? [], marks: new Marks(frame) });
    this.viewer = frame.fault ? null : new Viewer(path, frame, this, pane.outlook);
    this.element = this.viewer?.element ?? h("p.quiet", frame.fault);
    this.ready = Promise.all([this.viewer?.ready, this.showHeat(frame.heat)]);
  }

  /** `map` is a grey PNG in base 64. */
  async showHeat(map) {
    this.map = map;
    const bitmap = map && (await createImageBitmap(blobOf(map)));
    if (this.map !== map) return;
    this.heat = bitmap && h("canvas", { width: bitmap.width, height: bitmap.height });
    if (bitmap) tint(this.heat.getContext("2d"), bitmap, (level) => [255, 255 - level, 0]);
    this.pane.shown?.viewer?.redraw();
  }

  get tool() {
    return this.pane.settings.tool;
  }

  grab(point, pixel) {
    return this.marks.gesture(this.tool, point, pixel);
  }

  draw(context, pixel) {
    const [{ showsHeat, opacity }, { heat, spots }] = [this.pane.settings, this.pane.mapped];
    context.globalAlpha = opacity;
    if (showsHeat && heat) context.drawImage(heat, 0, 0, this.frame.width, this.frame.height);
    context.globalAlpha = 1;
    if (showsHeat) spots.forEach((spot, at) => this.#ring(context, pixel, spot, spots.length > 1 ? at + 1 : ""));
    this.marks.draw(context, 2 * pixel);
  }

  /** In a large frame the spot itself is smaller than a pixel of the screen. The dark edge shows on a bright part. */
  #ring(context, pixel, [left, top, right, bottom], label) {
    const [across, down] = [this.frame.width / pixel, this.frame.height / pixel];
    const [width, height] = [(right - left) * across, (bottom - top) * down].map((side) => Math.max(RING, side + 2 * RING_ROOM));
    context.save();
    context.transform(pixel, 0, 0, pixel, ((left + right) / 2) * this.frame.width, ((top + bottom) / 2) * this.frame.height);
    context.beginPath();
    context.roundRect(-width / 2, -height / 2, width, height, RING / 2);
    Object.assign(context, { font: "bold 15px system-ui", textAlign: "center", textBaseline: "middle", lineJoin: "round", fillStyle: "white" });
    const labelAt = [(left + right > 1 ? -1 : 1) * (width / 2 + 10), 0];
    Object.assign(context, { strokeStyle: "black", lineWidth: 5 }).stroke();
    context.strokeText(label, ...labelAt);
    Object.assign(context, { strokeStyle: "#ff7b72", lineWidth: 2.5 }).stroke();
    context.fillText(label, ...labelAt);
    context.restore();
  }
}

export class Pane {
  outlook = wholeFrame();
  caption = h("figcaption.row");

  constructor(frames, firstNumber, settings) {
    this.settings = settings;
    this.views = frames.map((each) => new View(this, each));
    this.finder = this.views.find((view) => view.number === firstNumber) ?? this.views.find((view) => view.frame.outcome !== "pass") ?? this.views[0];
    this.element = h("figure.pane", this.views.map((view) => view.element), this.caption);
    this.show(this.finder);
  }

  /** Whether what is shown found nothing, while another modality did. */
  get mayBorrow() {
    return this.shown.frame.outcome === "pass" && this.finder.frame.outcome !== "pass" && Boolean(this.finder.viewer && this.finder.frame.heat);
  }

  /** The view whose map and spots are drawn. */
  get mapped() {
    return this.mayBorrow && !this.settings.showsOwnMap ? this.finder : this.shown;
  }

  get next() {
    return this.views[(this.views.indexOf(this.shown) + 1) % this.views.length];
  }

  show(view = this.shown) {
    this.shown = view;
    view.isSeen ||= !this.element.hidden;
    for (const each of this.views) each.element.hidden = each !== view;
    view.viewer?.redraw();
  }
}
