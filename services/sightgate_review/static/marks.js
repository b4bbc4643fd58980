// What a person draws on one frame. Positions are in the frame's pixels.

const MASK_SIDE = 2048;
const PAINT = [64, 200, 255];

export class Marks {
  boxes = [];
  mask = null;
  // The part of the frame that the person checked, or null for all of it.
  area = null;

  constructor(frame) {
    this.frame = frame;
    this.scale = Math.min(1, MASK_SIDE / Math.max(frame.width, frame.height));
  }

  #context() {
    const [width, height] = [this.frame.width, this.frame.height].map((side) => Math.max(1, Math.round(side * this.scale)));
    this.mask ??= Object.assign(document.createElement("canvas"), { width, height });
    return this.mask.getContext("2d");
  }

  stroke(from, to, radius, erases) {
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
  boxBetween(a, b) {
    const within = (low, high, side) => [Math.min(low, high), Math.max(low, high)].map((at) => Math.round(Math.min(side, Math.max(0, at))));
    const [[left, right], [top, bottom]] = [within(a.x, b.x, this.frame.width), within(a.y, b.y, this.frame.height)];
    return left < right && top < bottom ? [left, top, right, bottom] : null;
  }

  /** `picture` is a white-on-black mask, as a Blob. */
  async load(boxes, picture, area = this.area) {
    Object.assign(this, { boxes, mask: null, area });
    if (!picture) return;
    const [bitmap, context] = [await createImageBitmap(picture), this.#context()];
    context.drawImage(bitmap, 0, 0, this.mask.width, this.mask.height);
    const image = context.getImageData(0, 0, this.mask.width, this.mask.height);
    for (let at = 0; at < image.data.length; at += 4) {
      image.data[at + 3] = image.data[at];
      image.data.set(PAINT, at);
    }
    context.putImageData(image, 0, 0);
  }

  clear() {
    [this.boxes, this.mask, this.area] = [[], null, null];
  }

  toJSON() {
    if (this.boxes.length || this.mask || this.area) return { boxes: this.boxes, mask: this.mask?.toDataURL().split(",")[1], area: this.area };
  }

  draw(context, lineWidth, pending) {
    context.globalAlpha = 0.4;
    if (this.mask) context.drawImage(this.mask, 0, 0, this.frame.width, this.frame.height);
    Object.assign(context, { globalAlpha: 1, lineWidth, strokeStyle: `rgb(${PAINT})` });
    for (const [left, top, right, bottom] of pending ? [...this.boxes, pending] : this.boxes) {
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
