// One frame on a canvas: tiles that sharpen with the zoom, under the heat map and the marks.
import { url } from "./api.js";
import { h } from "./dom.js";
import { Marks } from "./marks.js";

const BRUSH_RADIUS = 12;
const MOST_SCREEN_PIXELS_A_PIXEL = 24;
const KEPT_TILES = 48;

export const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

export class Viewer {
  #tiles = new Map();
  #pointers = new Map();
  #pendingBox = null;
  #zoom = 1;
  #centre = { x: 0.5, y: 0.5 };
  #isQueued = false;

  /** `settings` has the tool and the heat map's opacity, and is shared by all viewers. */
  constructor(ref, number, frame, settings) {
    Object.assign(this, { frame, settings, path: url`/api/frames/${ref}/${number}`, marks: new Marks(frame) });
    this.element = h("canvas", { role: "img", ariaLabel: `View ${frame.view}` });
    this.showHeat(frame.heat);
    this.coarsest = Math.max(0, Math.ceil(Math.log2(Math.max(frame.width, frame.height) / frame.tile)));
    this.whole = this.#tile(this.coarsest, 0, 0);
    const sharper = this.#tilesOver(Math.max(0, this.coarsest - 1), { x: 0, y: 0 }, { x: frame.width, y: frame.height });
    this.ready = Promise.all([this.whole, ...sharper].map((tile) => tile.loaded));
    this.element.addEventListener("wheel", (event) => (event.preventDefault(), this.zoomBy(Math.exp(-event.deltaY / 400), event)));
    this.element.onpointerdown = (event) => this.#press(event);
    this.element.onpointermove = (event) => this.#pointers.has(event.pointerId) && this.#drag(event);
    this.element.onpointerup = this.element.onpointercancel = (event) => this.#lift(event);
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  showHeat(heat) {
    this.heat = heat && h("canvas", { width: heat.columns, height: heat.rows });
    if (heat) {
      const image = new ImageData(heat.columns, heat.rows);
      bytesOf(heat.levels).forEach((level, at) => image.data.set([255, 255 - level, 0, level], 4 * at));
      this.heat.getContext("2d").putImageData(image, 0, 0);
    }
    this.redraw();
  }

  get #scale() {
    return this.#zoom * Math.min(this.element.clientWidth / this.frame.width, this.element.clientHeight / this.frame.height);
  }

  #pointAt({ clientX, clientY }) {
    const box = this.element.getBoundingClientRect();
    return {
      x: this.#centre.x * this.frame.width + (clientX - box.left - box.width / 2) / this.#scale,
      y: this.#centre.y * this.frame.height + (clientY - box.top - box.height / 2) / this.#scale,
    };
  }

  /** Keeps what is under `pointer` in place. */
  zoomBy(factor, pointer) {
    if (!this.#scale) return;
    const before = pointer && this.#pointAt(pointer);
    this.#zoom = Math.max(1, this.#zoom * Math.min(factor, MOST_SCREEN_PIXELS_A_PIXEL / this.#scale));
    const after = pointer && this.#pointAt(pointer);
    this.#pan(pointer ? before.x - after.x : 0, pointer ? before.y - after.y : 0);
  }

  nudge(across, down) {
    if (this.#scale) this.#pan((100 * across) / this.#scale, (100 * down) / this.#scale);
  }

  #pan(across, down) {
    const inside = (at, shown) => (shown >= 1 ? 0.5 : Math.min(1 - shown / 2, Math.max(shown / 2, at)));
    const { width, height } = this.frame;
    this.#centre = {
      x: inside(this.#centre.x + across / width, this.element.clientWidth / this.#scale / width),
      y: inside(this.#centre.y + down / height, this.element.clientHeight / this.#scale / height),
    };
    this.redraw();
  }

  #press(event) {
    this.element.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, { last: event, start: this.#pointAt(event), tool: event.button ? "pan" : this.settings.tool });
    if (event.pointerType !== "touch") this.#drag(event);
  }

  #drag(event) {
    const pointer = this.#pointers.get(event.pointerId);
    const other = [...this.#pointers.values()].find((each) => each !== pointer);
    const [from, to] = [this.#pointAt(pointer.last), this.#pointAt(event)];
    if (other) {
      const apart = (at) => Math.hypot(at.clientX - other.last.clientX, at.clientY - other.last.clientY) || 1;
      [pointer.tool, other.tool, this.#pendingBox] = ["pan", "pan", null];
      this.zoomBy(apart(event) / apart(pointer.last), other.last);
    } else if (pointer.tool === "pan") this.#pan(from.x - to.x, from.y - to.y);
    else if (pointer.tool === "box") this.#pendingBox = this.marks.boxBetween(pointer.start, to);
    else if (pointer.tool === "area") this.marks.area = this.marks.boxBetween(pointer.start, to);
    else this.marks.stroke(from, to, BRUSH_RADIUS / this.#scale, pointer.tool === "erase");
    pointer.last = event;
    this.redraw();
  }

  #lift(event) {
    this.#pointers.delete(event.pointerId);
    if (this.#pendingBox) this.marks.boxes.push(this.#pendingBox);
    this.#pendingBox = null;
    this.redraw();
  }

  #tile(level, column, row) {
    const src = `${this.path}/tiles/${level}/${column}/${row}`;
    let tile = this.#tiles.get(src);
    if (!tile) {
      const span = this.frame.tile << level;
      const [x, y] = [column * span, row * span];
      tile = { image: h("img", { src }), place: [x, y, Math.min(span, this.frame.width - x), Math.min(span, this.frame.height - y)] };
      tile.loaded = new Promise((resolve, reject) => {
        tile.image.onload = () => ((tile.isLoaded = true), this.redraw(), resolve());
        tile.image.onerror = () => (this.#tiles.delete(src), reject(new Error("A picture could not be loaded. Reload the page.")));
      });
    }
    this.#tiles.delete(src);
    this.#tiles.set(src, tile);
    if (this.#tiles.size > KEPT_TILES) this.#tiles.delete(this.#tiles.keys().next().value);
    return tile;
  }

  #tilesOver(level, from, to) {
    const span = this.frame.tile << level;
    const indices = (low, high, side) => [...Array(Math.ceil(side / span)).keys()].filter((at) => (at + 1) * span > low && at * span < high);
    return indices(from.y, to.y, this.frame.height).flatMap((row) =>
      indices(from.x, to.x, this.frame.width).map((column) => this.#tile(level, column, row)),
    );
  }

  redraw() {
    if (!this.#isQueued) requestAnimationFrame(() => ((this.#isQueued = false), this.#draw()));
    this.#isQueued = true;
  }

  #draw() {
    const [canvas, box, density] = [this.element, this.element.getBoundingClientRect(), devicePixelRatio];
    if (!this.#scale) return;
    Object.assign(canvas, { width: box.width * density, height: box.height * density });
    const [context, scale] = [canvas.getContext("2d"), this.#scale * density];
    const [from, to] = [this.#pointAt({ clientX: box.left, clientY: box.top }), this.#pointAt({ clientX: box.right, clientY: box.bottom })];
    const level = Math.min(this.coarsest, Math.max(0, Math.floor(-Math.log2(scale))));
    const tiles = this.#tilesOver(level, from, to);
    context.setTransform(scale, 0, 0, scale, -from.x * scale, -from.y * scale);
    Object.assign(context, { imageSmoothingQuality: "high", imageSmoothingEnabled: this.#scale < 8 });
    for (const tile of new Set([this.whole, ...tiles])) if (tile.isLoaded) context.drawImage(tile.image, ...tile.place);
    Object.assign(context, { imageSmoothingEnabled: true, globalAlpha: this.settings.showsHeat ? this.settings.opacity : 0 });
    if (this.heat) context.drawImage(this.heat, 0, 0, this.frame.width, this.frame.height);
    this.marks.draw(context, 2 / this.#scale, this.#pendingBox);
    canvas.dataset.level = tiles.every((tile) => tile.isLoaded) ? level : "loading";
    canvas.dataset.tool = this.settings.tool;
  }
}
