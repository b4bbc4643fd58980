// What a person draws on one frame. Positions are in the frame's pixels.

const MASK_SIDE = 2048;
const PAINT = [64, 200, 255];
const BRUSH_RADIUS = 12;

export const blobOf = (base64) => new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);

/** Fills a canvas with a grey picture whose levels become opacities. */
export function tint(context, bitmap, colourOf) {
  const { width, height } = context.canvas;
  const palette = new Uint32Array(Uint8Array.from([...Array(256).keys()].flatMap((level) => [...colourOf(level), level])).buffer);
  context.drawImage(bitmap, 0, 0, width, height);
  const image = context.getImageData(0, 0, width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let at = 0; at < pixels.length; at += 1) pixels[at] = palette[image.data[4 * at]];
  context.putImageData(image, 0, 0);
}

export class Marks {
  boxes = [];
  mask = null;
  // The part of the frame that the person checked, or null for all of it.
  area = null;
  #pending = null;

  constructor(frame) {
    this.frame = frame;
    this.scale = Math.min(1, MASK_SIDE / Math.max(frame.width, frame.height));
  }

  #context() {
    const [width, height] = [this.frame.width, this.frame.height].map((side) => Math.max(1, Math.round(side * this.scale)));
    this.mask ??= Object.assign(document.createElement("canvas"), { width, height });
    return this.mask.getContext("2d");
  }

  /** The viewer's gesture for a tool that is pressed at `start`. */
  gesture(tool, start, pixel) {
    if (tool === "pan") return null;
    if (tool === "area") return { move: (_, to) => (this.area = this.#boxBetween(start, to)) };
    if (tool !== "box") return { move: (from, to) => this.#stroke(from, to, BRUSH_RADIUS * pixel, tool === "erase") };
    return {
      move: (_, to) => (this.#pending = this.#boxBetween(start, to)),
      end: (isDone) => {
        if (isDone && this.#pending) this.boxes.push(this.#pending);
        this.#pending = null;
      },
    };
  }

  #stroke(from, to, radius, erases) {
    if (erases) this.boxes = this.boxes.filter(([left, top, right, bottom]) => to.x < left || to.x > right || to.y < top || to.y > bottom);
    const context = this.#context();
    context.save();
    context.scale(this.scale, this.scale);
    Object.assign(context, { lineCap: "round", lineWidth: Math.max(2 * radius, 1.5 / this.scale), strokeStyle: `rgb(${PAINT})` });
    context.globalCompositeOperation = erases ? "destination-out" : "source-over";
    context.beginPath();
    context.moveTo(from.x, from.y);
    context.lineTo(to.x + 0.01, to.y);
    context.stroke();
    context.restore();
  }

  /** Null if nothing of it is inside the frame. */
  #boxBetween(a, b) {
    const within = (low, high, side) => [Math.min(low, high), Math.max(low, high)].map((at) => Math.round(Math.min(side, Math.max(0, at))));
    const [[left, right], [top, bottom]] = [within(a.x, b.x, this.frame.width), within(a.y, b.y, this.frame.height)];
    return left < right && top < bottom ? [left, top, right, bottom] : null;
  }

  /** `picture` is a white-on-black mask, as a Blob. */
  async load(boxes, picture, area = this.area) {
    Object.assign(this, { boxes, mask: null, area });
    if (!picture) return;
    const bitmap = await createImageBitmap(picture);
    tint(this.#context(), bitmap, () => PAINT);
  }

  clear() {
    [this.boxes, this.mask, this.area] = [[], null, null];
  }

  toJSON() {
    if (this.boxes.length || this.mask || this.area) return { boxes: this.boxes, mask: this.mask?.toDataURL().split(",")[1], area: this.area };
  }

  draw(context, lineWidth) {
    context.globalAlpha = 0.4;
    if (this.mask) context.drawImage(this.mask, 0, 0, this.frame.width, this.frame.height);
    Object.assign(context, { globalAlpha: 1, lineWidth, strokeStyle: `rgb(${PAINT})` });
    for (const [left, top, right, bottom] of [...this.boxes, this.#pending].filter(Boolean)) {
      context.strokeRect(left, top, right - left, bottom - top);
    }
    if (this.area) this.#drawArea(context, lineWidth);
  }

  /** The rest of the frame is dimmed, but stays legible. */
  #drawArea(context, lineWidth) {
    const [[left, top, right, bottom], area, rest] = [this.area, new Path2D(), new Path2D()];
    area.rect(left, top, right - left, bottom - top);
    rest.rect(0, 0, this.frame.width, this.frame.height);
    rest.addPath(area);
    Object.assign(context, { fillStyle: "rgb(0 0 0 / 0.35)", strokeStyle: "white" });
    context.fill(rest, "evenodd");
    context.setLineDash([4 * lineWidth, 3 * lineWidth]);
    context.stroke(area);
  }
}
