// One frame on a canvas, as tiles that sharpen with the zoom. A layer draws over it and takes the pointer.
import { button, h } from "./dom.js";

const MOST_SCREEN_PIXELS_A_PIXEL = 24;
const KEPT_TILES = 48;
const CLICK_SCREEN_PIXELS = 4;

/** Zoom is against the whole frame and the centre is in shares of it, so viewers of any resolution can share one. */
export const wholeFrame = () => ({ zoom: 1, x: 0.5, y: 0.5 });

/** `each` runs a function on every viewer that the keys steer. */
export const zoomKeys = (each) => ({
  "+": () => each((viewer) => viewer.zoomBy(1.6)),
  "=": () => each((viewer) => viewer.zoomBy(1.6)),
  "-": () => each((viewer) => viewer.zoomBy(1 / 1.6)),
  0: () => each((viewer) => viewer.zoomBy(0)),
  ArrowLeft: () => each((viewer) => viewer.nudge(-1, 0)),
  ArrowRight: () => each((viewer) => viewer.nudge(1, 0)),
  ArrowUp: () => each((viewer) => viewer.nudge(0, -1)),
  ArrowDown: () => each((viewer) => viewer.nudge(0, 1)),
});

export const zoomButtons = (keys, ...more) =>
  h("span.row.zoom", more, Object.assign(button("−", keys["-"]), { ariaLabel: "Zoom out" }), Object.assign(button("+", keys["+"]), { ariaLabel: "Zoom in" }), button("Fit", keys[0], "", "0"));

export class Viewer {
  #tiles = new Map();
  #pointers = new Map();
  #isQueued = false;

  /**
   * `layer` has `tool`, `draw(context, pixel)` and `grab(point, pixel)`, which gives a gesture, or nothing to pan. It
   * may have `click(point, pixel)` and `hover(point)`, which is true to redraw. A gesture has `move(from, to)` and may
   * have `end(isDone)`. Points are in the frame's pixels, and so is `pixel`, the size of one on the screen.
   */
  constructor(path, frame, layer, outlook) {
    Object.assign(this, { path, frame, layer, outlook });
    this.element = h("canvas", { role: "img", ariaLabel: `View ${frame.view}` });
    this.coarsest = Math.max(0, Math.ceil(Math.log2(Math.max(frame.width, frame.height) / frame.tile)));
    this.whole = this.#tile(this.coarsest, 0, 0);
    const sharper = this.#tilesOver(Math.max(0, this.coarsest - 1), { x: 0, y: 0 }, { x: frame.width, y: frame.height });
    this.ready = Promise.all([this.whole, ...sharper].map((tile) => tile.loaded));
    this.element.addEventListener("wheel", (event) => (event.preventDefault(), this.zoomBy(Math.exp(-event.deltaY / 400), event)));
    this.element.onpointerdown = (event) => this.#press(event);
    this.element.onpointermove = (event) => (this.#pointers.has(event.pointerId) ? this.#drag(event) : layer.hover?.(this.#pointAt(event)) && this.redraw());
    this.element.onpointerup = this.element.onpointercancel = (event) => this.#lift(event);
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  /** 0 while hidden. */
  get #scale() {
    return this.outlook.zoom * Math.min(this.element.clientWidth / this.frame.width, this.element.clientHeight / this.frame.height);
  }

  #pointAt({ clientX, clientY }) {
    const box = this.element.getBoundingClientRect();
    return {
      x: this.outlook.x * this.frame.width + (clientX - box.left - box.width / 2) / this.#scale,
      y: this.outlook.y * this.frame.height + (clientY - box.top - box.height / 2) / this.#scale,
    };
  }

  /** Keeps what is under `pointer` in place. A finer modality may have zoomed beyond this one's limit. */
  zoomBy(factor, pointer) {
    if (!this.#scale) return;
    const before = pointer && this.#pointAt(pointer);
    this.outlook.zoom = Math.max(1, this.outlook.zoom * Math.min(factor, Math.max(1, MOST_SCREEN_PIXELS_A_PIXEL / this.#scale)));
    const after = pointer && this.#pointAt(pointer);
    this.#pan(pointer ? before.x - after.x : 0, pointer ? before.y - after.y : 0);
  }

  /** Shows a box, in shares of the frame, with some of its surroundings. */
  zoomTo([left, top, right, bottom]) {
    const [{ clientWidth, clientHeight }, { width, height }] = [this.element, this.frame];
    Object.assign(this.outlook, { zoom: 1, x: (left + right) / 2, y: (top + bottom) / 2 });
    const filling = Math.min(clientWidth / ((right - left) * width), clientHeight / ((bottom - top) * height)) / this.#scale;
    this.zoomBy(Math.max(filling / 4, Math.min(2, filling / 1.25)));
  }

  nudge(across, down) {
    if (this.#scale) this.#pan((100 * across) / this.#scale, (100 * down) / this.#scale);
  }

  #pan(across, down) {
    const inside = (at, shown) => (shown >= 1 ? 0.5 : Math.min(1 - shown / 2, Math.max(shown / 2, at)));
    const { width, height } = this.frame;
    this.outlook.x = inside(this.outlook.x + across / width, this.element.clientWidth / this.#scale / width);
    this.outlook.y = inside(this.outlook.y + down / height, this.element.clientHeight / this.#scale / height);
    this.redraw();
  }

  #press(event) {
    this.element.setPointerCapture(event.pointerId);
    const gesture = !event.button && this.layer.grab(this.#pointAt(event), 1 / this.#scale);
    this.#pointers.set(event.pointerId, { first: event, last: event, gesture, isClick: !event.button && !gesture });
    if (event.pointerType !== "touch") this.#drag(event);
  }

  #drag(event) {
    const pointer = this.#pointers.get(event.pointerId);
    const other = [...this.#pointers.values()].find((each) => each !== pointer);
    const [from, to] = [this.#pointAt(pointer.last), this.#pointAt(event)];
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
    if (other) {
      for (const each of [pointer, other]) {
        each.gesture?.end?.(false);
        Object.assign(each, { gesture: null, isClick: false });
      }
      this.zoomBy(apart(event, other.last) / apart(pointer.last, other.last), other.last);
    } else if (pointer.gesture) pointer.gesture.move(from, to);
    else this.#pan(from.x - to.x, from.y - to.y);
    pointer.isClick &&= apart(event, pointer.first) < CLICK_SCREEN_PIXELS;
    pointer.last = event;
    this.redraw();
  }

  #lift(event) {
    const [{ gesture, isClick } = {}, isDone] = [this.#pointers.get(event.pointerId), event.type === "pointerup"];
    this.#pointers.delete(event.pointerId);
    gesture?.end?.(isDone);
    if (isClick && isDone) this.layer.click?.(this.#pointAt(event), 1 / this.#scale);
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
    context.imageSmoothingEnabled = true;
    this.layer.draw(context, 1 / this.#scale);
    canvas.dataset.level = tiles.every((tile) => tile.isLoaded) ? level : "loading";
    canvas.dataset.tool = this.layer.tool;
  }
}
