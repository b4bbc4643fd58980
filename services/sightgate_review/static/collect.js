// A sheet of frames with their suggested labels. The person corrects the wrong ones.
import { address, get, post, query, url } from "./api.js";
import { held } from "./claims.js";
import { ask, button, counted, empty, fill, h, onKeys, select } from "./dom.js";

const PROVENANCES = { given: "given", confirmed: "confirmed", stood: "left standing" };

export default async function collectPage(main, queues) {
  const lines = queues.filter((each) => !each.has_model || each.collect).map((each) => each.line);
  const line = query.get("line") ?? lines[0];
  if (!line) return void fill(main, empty("No line is collecting", "A line collects labels when its recipe names no model."));
  const [palette, grid, summary] = [h("div.row"), h("div.sheet"), h("p.quiet", { role: "status" })];
  const save = button("Save sheet", saveSheet, "primary", "S");
  // Labels must not change while a person is reading them, so newer proposals wait for a click.
  const refresh = Object.assign(button("", showProposals, "", "P"), { hidden: true });
  let newer = [];
  const chooseLine = (event) => location.assign(address("/collect", { line: event.target.value }));
  let [classes, tiles, brush] = [[], [], null];

  function draw(tile) {
    tile.element.dataset.provenance = tile.provenance;
    const source = tile.provenance !== "stood" ? tile.provenance : tile.is_proposed ? "proposed" : "default";
    fill(tile.caption, h(`strong.${tile.chosen === "good" ? "pass" : "reject"}`, tile.chosen), h("span.quiet", source));
  }

  function label(tile, name) {
    Object.assign(tile, { chosen: name, provenance: name === tile.label ? "confirmed" : "given" });
    draw(tile);
  }

  function click(tile) {
    const name = brush ?? tile.chosen;
    if (tile.provenance === "stood" || tile.chosen !== name) return label(tile, name);
    draw(Object.assign(tile, { chosen: tile.label, provenance: "stood" }));
  }

  function pick(name) {
    brush = name;
    const choice = (value, title, key) => Object.assign(button(title, () => pick(value), "", key), { ariaPressed: brush === value });
    fill(palette, h("span.quiet", "A click"), choice(null, "confirms", ""), h("span.quiet", "or labels as"), classes.map((each, at) => choice(each, each, at < 9 ? String(at + 1) : "")), button("New class", addClass, "", "N"));
  }

  async function addClass() {
    const name = (await ask({ title: "A new class", label: "Class", confirm: "Add", maxLength: 60 }))?.trim();
    if (name) (classes = [...new Set([...classes, name])]), pick(name);
  }

  function tileOf(part) {
    const pictures = [...Array(part.frames).keys()].map((frame) => h("img", { src: url`/api/frames/${part.inspection}/${frame}/thumbnail`, alt: "No picture" }));
    const tile = { ...part, chosen: part.label, provenance: "stood", caption: h("span.row") };
    tile.element = h("button.tile", { type: "button", ariaLabel: part.part, title: part.part, onclick: () => click(tile) }, h("span.pictures", pictures), tile.caption);
    held.add(part.item);
    draw(tile);
    return tile;
  }

  async function load() {
    const sheet = await post(url`/api/lines/${line}/sheet`);
    classes = [...new Set([...classes, ...sheet.classes])];
    tiles = sheet.parts.map(tileOf);
    save.disabled = !tiles.length;
    refresh.hidden = true;
    const list = (counts, names = {}) => Object.entries(counts).map(([name, count]) => `${count} ${names[name] ?? name}`).join(", ");
    const labelled = Object.keys(sheet.counts).length ? `Labelled so far: ${list(sheet.counts)} (${list(sheet.provenances, PROVENANCES)}).` : "Nothing is labelled yet.";
    summary.textContent = `${counted(sheet.waiting, "part")} waiting. ${labelled} Arrow keys move, a number labels, Z opens a frame in full.`;
    const enlarge = (tile) => h("a.enlarge", { href: `/part?id=${tile.inspection}`, target: "_blank", tabIndex: -1, ariaLabel: "Open in full" }, "↗");
    fill(grid, tiles.length ? tiles.map((tile) => h("div", tile.element, enlarge(tile))) : empty("Nothing to label", "Frames appear here as the line runs."));
    pick(brush);
  }

  async function findProposals() {
    const proposals = await get(url`/api/lines/${line}/proposals`);
    newer = tiles.filter((tile) => tile.provenance === "stood" && (proposals[tile.item] ?? tile.label) !== tile.label).map((tile) => [tile, proposals[tile.item]]);
    fill(refresh, refresh.firstChild, `Show ${counted(newer.length, "new proposal")}`).hidden = !newer.length;
  }

  function showProposals() {
    for (const [tile, name] of newer.filter(([each]) => each.provenance === "stood")) draw(Object.assign(tile, { label: name, chosen: name, is_proposed: true }));
    refresh.hidden = true;
  }

  async function saveSheet() {
    save.disabled = true;
    try {
      const { saved } = await post(url`/api/lines/${line}/labels`, tiles.map(({ item, chosen, provenance }) => ({ item, label: chosen, provenance })));
      const lost = tiles.length - saved;
      held.clear();
      await load();
      if (lost) throw new Error(`${counted(lost, "label")} not saved: someone else has taken those parts.`);
    } finally {
      save.disabled = !tiles.length;
    }
  }

  onKeys((key) => {
    const at = tiles.findIndex((tile) => tile.element === document.activeElement);
    const across = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[key];
    if (step) return () => tiles[at < 0 ? 0 : at + step]?.element.focus();
    if (/^[1-9]$/.test(key) && classes[key - 1]) return () => (at >= 0 && isWalking ? label(tiles[at], classes[key - 1]) : pick(classes[key - 1]));
    return { n: addClass, p: showProposals, s: () => save.click(), z: () => tiles[at]?.element.nextSibling.click() }[key];
  });
  // After a click, a number picks the next class. It must not relabel the frame that was clicked.
  let isWalking = false;
  addEventListener("keydown", (event) => (isWalking ||= event.key === "Tab" || event.key.startsWith("Arrow")));
  addEventListener("pointerdown", () => (isWalking = false));
  addEventListener("beforeunload", (event) => tiles.some((tile) => tile.provenance !== "stood") && event.preventDefault());
  const chooser = select({ ariaLabel: "Line", value: line, onchange: chooseLine }, lines.map((name) => [name]));
  fill(main, h("div.stack", h("div.row.sticky", chooser, palette, h("span.grow"), refresh, save), summary, grid));
  await load();
  return (latest) => (tiles.length ? findProposals() : latest.find((each) => each.line === line)?.collect && load());
}
