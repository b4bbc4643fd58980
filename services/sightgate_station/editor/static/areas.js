// One view's areas, and the viewer's layer that draws and edits them.
// An area's corners are kept in shares of the reference, and `matrix` places them on the picture that is shown.

const COLOURS = { inspect: "#4cd08a", ignore: "#ff7b72" };
// In screen pixels.
const REACH = 10;
const LEAST_SIDE = 4;
const UNMOVED = [[1, 0, 0], [0, 1, 0]];

const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
const inFrame = (share) => Math.round(1e6 * Math.min(1, Math.max(0, share))) / 1e6;
const rectangle = (a, b) => [a, { x: b.x, y: a.y }, b, { x: a.x, y: b.y }];
const middles = (points) => points.map((a, at) => new DOMPoint((a.x + points.at(at - 1).x) / 2, (a.y + points.at(at - 1).y) / 2));
const surface = (points) => Math.abs(points.reduce((sum, a, at) => sum + a.x * points.at(at - 1).y - a.y * points.at(at - 1).x, 0));

function outline(points, path = new Path2D()) {
  points.forEach(({ x, y }, at) => (at ? path.lineTo(x, y) : path.moveTo(x, y)));
  path.closePath();
  return path;
}

const probe = new OffscreenCanvas(1, 1).getContext("2d");
const contains = (points, { x, y }) => probe.isPointInPath(outline(points), x, y, "evenodd");

export class Areas {
  // The number of the area, or -1.
  selected = -1;
  // The corners of the polygon that is being drawn.
  draft = [];
  #pointer = null;
  #history = [];
  #frame = null;
  #place = null;

  /** `settings` has the tool and the kind of area that it draws. */
  constructor({ inspect, ignore, reference }, settings, onchange) {
    const areas = Object.entries({ inspect, ignore }).flatMap(([kind, polygons]) => polygons.map((corners) => ({ kind, corners })));
    Object.assign(this, { areas, reference, settings, onchange });
  }

  toJSON() {
    const of = (kind) => this.areas.filter((area) => area.kind === kind).map((area) => area.corners);
    return { inspect: of("inspect"), ignore: of("ignore"), reference: this.reference };
  }

  /** A `matrix` of null means that the picture cannot be aligned, so nothing can be drawn on it. */
  placeOn(frame, matrix = UNMOVED) {
    const [[a, c, e], [b, d, f]] = matrix ?? UNMOVED;
    this.#frame = frame;
    this.#place = new DOMMatrix().scale(frame.width, frame.height).multiply(new DOMMatrix([a, b, c, d, e, f]));
    Object.assign(this, { isPlaced: matrix !== null, draft: [] });
  }

  #pointsOf({ corners }) {
    return corners.map(([x, y]) => this.#place.transformPoint({ x, y }));
  }

  #cornersAt(points) {
    const back = this.#place.inverse();
    return points.map((point) => back.transformPoint(point)).map(({ x, y }) => [inFrame(x), inFrame(y)]);
  }

  get #state() {
    return { areas: this.areas, reference: this.reference };
  }

  /** Areas are replaced and never altered, so the history can share them. */
  #change(changes, before = this.#state) {
    this.#history.push(before);
    Object.assign(this, changes);
    this.onchange();
  }

  get canUndo() {
    return this.draft.length + this.#history.length > 0;
  }

  undo() {
    if (!this.draft.pop()) Object.assign(this, this.#history.pop(), { selected: -1 });
    this.onchange();
  }

  select(number) {
    Object.assign(this, { selected: number, draft: [] });
    this.onchange();
  }

  remove() {
    if (this.selected >= 0) this.#change({ areas: this.areas.toSpliced(this.selected, 1), selected: -1 });
  }

  /** To the picture that is shown, or to null. The areas stay where they lie on it. */
  alignTo(reference) {
    const { width, height } = this.#frame;
    const areas = this.areas.map((area) => ({ ...area, corners: this.#pointsOf(area).map(({ x, y }) => [inFrame(x / width), inFrame(y / height)]) }));
    this.placeOn(this.#frame);
    this.#change({ areas, reference });
  }

  #withNew(points) {
    return { areas: [...this.areas, { kind: this.settings.kind, corners: this.#cornersAt(points) }], selected: this.areas.length, draft: [] };
  }

  closePolygon() {
    if (this.draft.length >= 3) this.#change(this.#withNew(this.draft));
  }

  get tool() {
    return this.isPlaced ? this.settings.tool : "pan";
  }

  grab(start, pixel) {
    if (!this.isPlaced || this.draft.length) return null;
    const reshape = this.selected >= 0 && this.#reshaping(start, pixel);
    if (!reshape && this.tool !== "box") return null;
    const [before, { selected }] = [this.#state, this];
    let isChanged = false;
    return {
      move: (_, to) => {
        Object.assign(this, before, { selected });
        if (reshape) {
          isChanged ||= apart(start, to) >= LEAST_SIDE * pixel;
          if (isChanged) this.areas = this.areas.with(selected, { ...this.areas[selected], corners: this.#cornersAt(reshape(to)) });
        } else {
          const drawn = this.#withNew(rectangle(start, to));
          // What lies outside the frame does not count.
          const [first, , opposite] = this.#pointsOf(drawn.areas.at(-1));
          isChanged = Math.min(Math.abs(first.x - opposite.x), Math.abs(first.y - opposite.y)) >= LEAST_SIDE * pixel;
          if (isChanged) Object.assign(this, drawn);
        }
      },
      end: (isDone) => {
        if (isDone && isChanged) return this.#change({}, before);
        Object.assign(this, before, { selected });
        if (isDone) this.click(start, pixel);
      },
    };
  }

  /** What a drag from `start` does to the selected area: a function from the pointer to its points, or null. */
  #reshaping(start, pixel) {
    const { corners } = this.areas[this.selected];
    const points = this.#pointsOf({ corners });
    const within = (handles) => handles.findIndex((handle) => apart(handle, start) < REACH * pixel);
    const [corner, middle] = [within(points), within(middles(points))];
    const isRectangle = points.length === 4 && points.every((a, at) => Math.min(Math.abs(a.x - points.at(at - 1).x), Math.abs(a.y - points.at(at - 1).y)) < 0.1);
    if (corner >= 0) return (to) => (isRectangle ? rectangle(points.at(corner - 2), to) : points.with(corner, to));
    if (this.tool !== "pan") return null;
    if (middle >= 0) return (to) => points.toSpliced(middle, 0, to);
    return contains(points, start) ? (to) => this.#shifted(corners, start, to) : null;
  }

  /** Stops at the frame's edge, which would otherwise squash the area. */
  #shifted(corners, from, to) {
    const back = this.#place.inverse();
    const [a, b] = [back.transformPoint(from), back.transformPoint(to)];
    const [x, y] = [b.x - a.x, b.y - a.y].map((step, axis) => {
      const shares = corners.map((corner) => corner[axis]);
      return Math.max(-Math.min(...shares), Math.min(1 - Math.max(...shares), step));
    });
    return this.#pointsOf({ corners: corners.map(([across, down]) => [across + x, down + y]) });
  }

  click(point, pixel) {
    if (this.tool !== "polygon") {
      // The smallest, or an area inside another could never be picked.
      const hits = this.areas.map((area, number) => [this.#pointsOf(area), number]).filter(([points]) => contains(points, point));
      return this.select(hits.sort(([a], [b]) => surface(a) - surface(b))[0]?.[1] ?? -1);
    }
    const isAtAnEnd = [this.draft[0], this.draft.at(-1)].some((end) => end && apart(end, point) < REACH * pixel);
    if (isAtAnEnd) return this.closePolygon();
    Object.assign(this, { draft: [...this.draft, point], selected: -1 });
    this.onchange();
  }

  hover(point) {
    this.#pointer = point;
    return this.draft.length > 0;
  }

  draw(context, pixel) {
    const placed = this.areas.map((area) => ({ ...area, points: this.#pointsOf(area) }));
    const stroke = (path, kind) => {
      Object.assign(context, { strokeStyle: "black", lineWidth: 4 * pixel, lineJoin: "round" }).stroke(path);
      context.setLineDash(kind === "ignore" ? [8 * pixel, 5 * pixel] : []);
      Object.assign(context, { strokeStyle: COLOURS[kind], lineWidth: 2 * pixel }).stroke(path);
      context.setLineDash([]);
    };
    const handles = (points, radius) =>
      points.forEach(({ x, y }) => {
        context.beginPath();
        context.arc(x, y, radius * pixel, 0, 2 * Math.PI);
        Object.assign(context, { fillStyle: "white", strokeStyle: "black", lineWidth: pixel }).fill();
        context.stroke();
      });
    context.globalAlpha = this.isPlaced ? 1 : 0.35;
    this.#dimOutside(context, placed.filter(({ kind }) => kind === "inspect"));
    for (const { kind, points } of placed) {
      if (kind === "ignore") Object.assign(context, { fillStyle: "rgb(110 20 20 / 0.5)" }).fill(outline(points), "evenodd");
      stroke(outline(points), kind);
    }
    if (this.draft.length) stroke(outline([...this.draft, this.#pointer ?? this.draft[0]]), this.settings.kind);
    const chosen = (this.isPlaced && placed[this.selected]?.points) || [];
    handles([...this.draft, ...chosen], 5);
    if (this.tool === "pan") handles(middles(chosen), 3);
  }

  #dimOutside(context, inspected) {
    const { width, height } = this.#frame;
    if (!inspected.length) return;
    context.save();
    for (const { points } of inspected) context.clip(outline(points, outline(rectangle({ x: 0, y: 0 }, { x: width, y: height }))), "evenodd");
    Object.assign(context, { fillStyle: "rgb(0 0 0 / 0.5)" }).fillRect(0, 0, width, height);
    context.restore();
  }
}
