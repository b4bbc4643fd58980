import { h } from "./dom.js";

const [WIDTH, HEIGHT, MARGIN, AXIS] = [480, 110, 12, 44];

export function chart({ title, values, limits }) {
  const all = [...values, ...Object.values(limits)].filter(Number.isFinite);
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const y = (value) => HEIGHT - MARGIN - ((value - low) / (high - low || 1)) * (HEIGHT - 2 * MARGIN);
  const x = (index) => AXIS + (index / Math.max(1, values.length - 1)) * (WIDTH - AXIS);
  const points = values.flatMap((value, index) => (Number.isFinite(value) ? [`${x(index)},${y(value)}`] : []));
  const drawn = h(
    "svg.chart",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    [low, high].map((value) => h("text", { x: AXIS - 6, y: y(value) + 4, "text-anchor": "end" }, String(Number(value.toPrecision(3))))),
    Object.entries(limits).map(([name, value]) => [
      h("line", { x1: AXIS, x2: WIDTH, y1: y(value), y2: y(value) }),
      h("text", { x: AXIS + 4, y: y(value) - 3 }, name),
    ]),
    h("polyline", { points: points.join(" ") }),
  );
  return h("figure", drawn, h("figcaption.quiet", title));
}
