// The page of `sightgate regions`. Its addresses are relative, because the secret is in the path.
import { Areas } from "./areas.js";
import { button, complain, fill, h, onKeys, toggle } from "./dom.js";
import { Viewer, wholeFrame, zoomButtons, zoomKeys } from "./viewer.js";

const TOOLS = {
  pan: ["Select", "D", "Click an area to select it. Drag it, a corner, or the middle of a side for a new corner."],
  box: ["Rectangle", "B", "Drag from corner to corner. The right button pans."],
  polygon: ["Polygon", "P", "Click each corner, then the first again or Enter. Dragging pans."],
};
const KINDS = { inspect: ["Inspect", "I", "pass"], ignore: ["Ignore", "X", "reject"] };

addEventListener("unhandledrejection", (event) => complain(event.reason.message));

async function call(path, method, body) {
  const answer = await fetch(path, { method, body, headers: { "Content-Type": "application/json" } }).catch(() => null);
  if (!answer || answer.status === 403) throw new Error("The editor has ended. Run `sightgate regions` again.");
  const content = await answer.json().catch(() => null);
  if (!answer.ok) throw new Error(content?.detail ?? `The editor answered ${answer.status}.`);
  return content;
}

const opened = await call("regions");
const settings = { tool: opened.views.some((each) => each.inspect.length + each.ignore.length) ? "pan" : "box", kind: "inspect" };
const views = opened.views.map((each, at) => ({ ...each, at, areas: new Areas(each, settings, refresh), number: each.reference ?? 0, outlook: wholeFrame() }));
const drawn = () => JSON.stringify(views.map((each) => each.areas));
const [menu, toolbar, hint, pane, facts, saving] = [h("nav"), h("div.row.toolbar"), h("p.quiet"), h("figure.pane"), h("div.facts.stack"), h("div.answers.stack")];
let [view] = views;
let saved = drawn();
// What is on the screen, and the picture that was asked for last.
let shown = {};
let wanted = null;

const pathOf = ({ at, number }) => `pictures/${at}/${number}`;

/** Where the model would put the areas on the picture, and why it would hold the part. */
async function placementOn(path, areas) {
  const of = JSON.stringify(areas);
  if (areas.reference === null) return { of, doubts: [] };
  return { of, ...(await call(`${path}/placement`, "POST", of).catch((error) => ({ matrix: null, doubts: [], fault: error.message }))) };
}

/** The last picture stays until this one is ready, so that the eye can compare them. */
async function load(address) {
  const [{ areas, outlook, number, name }, path] = [view, pathOf(view)];
  let next;
  try {
    const [frame, placement] = await Promise.all([call(path), placementOn(path, areas)]);
    if (wanted !== address) return;
    next = { frame, placement, viewer: new Viewer(path, { ...frame, view: name }, areas, outlook) };
    await next.viewer.ready;
  } catch (error) {
    next = { fault: error.message };
  }
  if (wanted !== address) return;
  if (next.frame) areas.placeOn(next.frame, number === areas.reference ? undefined : next.placement.matrix);
  shown = { ...next, address };
  fill(pane, next.viewer?.element ?? h("p.quiet", next.fault));
  refresh();
}

/** A new area may leave the frame, and what is ignored has no say in alignment. Areas that are placed stay put. */
async function placeAgain(picture, areas) {
  const of = (picture.placement.of = JSON.stringify(areas));
  const placement = await placementOn(pathOf(view), areas);
  if (shown !== picture || picture.placement.of !== of) return;
  picture.placement = placement;
  if (!areas.isPlaced) areas.placeOn(picture.frame, placement.matrix);
  refresh();
}

function step(by) {
  view.number = (view.number + by + view.pictures) % view.pictures;
  refresh();
}

async function save() {
  view.areas.closePolygon();
  const body = drawn();
  await call("regions", "PUT", body);
  saved = body;
  refresh();
}

function choose(changes) {
  Object.assign(settings, changes);
  if (changes.tool) view.areas.draft = [];
  refresh();
}

const keys = {
  ...zoomKeys((work) => shown.viewer && work(shown.viewer)),
  ...Object.fromEntries(Object.entries(TOOLS).map(([tool, [, key]]) => [key.toLowerCase(), () => choose({ tool })])),
  ...Object.fromEntries(Object.entries(KINDS).map(([kind, [, key]]) => [key.toLowerCase(), () => choose({ kind })])),
  ",": () => step(-1),
  ".": () => step(1),
  v: () => ((view = views[(view.at + 1) % views.length]), refresh()),
  Escape: () => view.areas.select(-1),
  Delete: () => view.areas.remove(),
  Backspace: () => view.areas.remove(),
  u: () => view.areas.undo(),
  s: save,
};

function alignment({ frame, placement: { doubts = [], fault } = {} }) {
  const { areas, number } = view;
  const isReference = areas.reference === number;
  const onchange = (event) => areas.alignTo(event.target.checked ? number : null);
  const tick = h("label.check", h("input", { type: "checkbox", checked: isReference, disabled: !frame, onchange }), "Align frames to this photo");
  if (areas.reference === null) return [tick, h("p.quiet", "Frames are not aligned: the areas stay put when the part moves.")];
  const isLost = frame && !areas.isPlaced;
  const held = isReference ? "Frames cannot be aligned to this photo. Choose one with more detail, or ignore less." : `${isLost ? "This photo cannot be aligned. " : ""}Its part would be held: ${doubts.join(" ")}`;
  return [
    tick,
    (fault || doubts.length > 0) && h("p.callout.review", fault ?? held),
    !isReference && h("div.row", h("span.quiet.grow", frame && (isLost ? "The areas are shown unmoved." : "The areas follow the part.")), button("Show the reference", () => step(areas.reference - number))),
  ];
}

function refresh() {
  const { areas } = view;
  const address = `${pathOf(view)} aligned to ${areas.reference}`;
  if (wanted !== address) {
    [wanted, shown.address] = [address, null];
    load(address);
  }
  const isCurrent = shown.address === address;
  if (isCurrent && shown.frame && shown.placement.of !== JSON.stringify(areas)) placeAgain(shown, areas);
  // What is drawn on the last picture would land in the wrong place on the next.
  pane.inert = !isCurrent;
  const pressed = (label, key, isOn = null) => toggle(label, keys[key.toLowerCase()], key, isOn);
  const tab = (each) => h("a", { href: "#", ariaCurrent: each === view ? "page" : null, onclick: (event) => (event.preventDefault(), (view = each), refresh()) }, each.name);
  const row = ({ kind, corners }, number) =>
    toggle([h(`span.chip.${KINDS[kind][2]}`, KINDS[kind][0]), `${corners.length} corners`], () => areas.select(number), "", number === areas.selected);
  fill(menu, views.length > 1 && views.map(tab));
  fill(
    toolbar,
    Object.entries(TOOLS).map(([tool, [label, key]]) => pressed(label, key, settings.tool === tool)),
    h("span.quiet", "to"),
    Object.entries(KINDS).map(([kind, [label, key]]) => pressed(label, key, settings.kind === kind)),
    Object.assign(button("Delete", keys.Delete), { disabled: areas.selected < 0 }),
    Object.assign(pressed("Undo", "U"), { disabled: !areas.canUndo }),
    zoomButtons(keys),
  );
  fill(hint, TOOLS[settings.tool][2]);
  const goTo = (event) => step(event.target.valueAsNumber - 1 - view.number);
  fill(
    facts,
    h(
      "section.stack",
      h("h3", `Photo ${view.number + 1} of ${view.pictures}`),
      h("p", { role: "status" }, isCurrent ? (shown.frame?.name ?? "It cannot be shown.") : "Loading...", isCurrent && shown.frame && h("span.quiet", ` ${shown.frame.width}x${shown.frame.height}`)),
      view.pictures > 1 && h("div.row", pressed("Previous", ","), h("input.grow", { type: "range", min: 1, max: view.pictures, value: view.number + 1, ariaLabel: "Photo", onchange: goTo }), pressed("Next", ".")),
    ),
    h("section.stack", h("h3", "Alignment"), alignment(isCurrent ? shown : {})),
    h(
      "section.stack",
      h("h3", "Areas"),
      !areas.areas.some(({ kind }) => kind === "inspect") && h("p.quiet", "With no area to inspect, all of the frame that is not ignored is inspected."),
      h("div.row", areas.areas.map(row)),
    ),
  );
  fill(
    saving,
    opened.kept.length > 0 && h("p.callout.review", `The file also has areas for ${opened.kept.join(", ")}, which none of these photos show. They are kept.`),
    h("p.quiet", drawn() === saved ? "No unsaved changes: " : "Not saved yet: ", opened.file),
    h("div.row", button("Save", save, "primary.big", "S")),
  );
  if (isCurrent) shown.viewer?.redraw();
}

fill(document.querySelector("header"), h("span.brand.bar", h("img", { src: "icon.svg", alt: "" }), "Regions"), menu);
fill(document.querySelector("main"), h("div.bench", h("div.workbench", h("div.stage", toolbar, hint, h("div.panes", pane)), h("aside", facts, saving))));
onKeys((key) => (key === "Enter" && view.areas.draft.length ? () => view.areas.closePolygon() : keys[key]));
addEventListener("keydown", (event) => {
  const action = (event.ctrlKey || event.metaKey) && { z: keys.u, s: save }[event.key];
  if (action) event.preventDefault(), action();
});
addEventListener("beforeunload", (event) => drawn() !== saved && event.preventDefault());
refresh();
