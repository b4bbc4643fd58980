// The Review and Audit pages. The next part is claimed and drawn while this one is looked at.
import { address, get, may, post, query, url } from "./api.js";
import { causeCard } from "./causes.js";
import { held, release } from "./claims.js";
import { OUTCOMES, button, complain, empty, fill, h, onKeys, partLink, select, update } from "./dom.js";
import { estimates } from "./estimates.js";
import { Task } from "./task.js";

const isAudit = location.pathname === "/audit";
const pile = isAudit ? "audit" : (query.get("pile") ?? "hold");
const line = query.get("line");
const onePart = query.get("part");
const STEPS = { awaits_second: "waits for a second reviewer", escalated: "went to an engineer" };

const [bench, status] = [h("div.bench"), h("div.row.status", { role: "status" })];
// The first is on the screen.
const tasks = [];
const skipped = new Set();
const undoable = [];
let refilling = Promise.resolve();
let unsent = 0;

function taskOf(data) {
  held.add(data.item);
  return new Task(data, { answer, skip });
}

function show() {
  if (tasks[0]?.element.isConnected) return;
  fill(bench, tasks[0]?.element ?? whenEmpty());
  tasks[0]?.wasShown();
}

function whenEmpty() {
  if (onePart) return empty("Done", partLink({ inspection: onePart, part: "Open the part's story" }));
  if (skipped.size) return empty("Only skipped parts are left", h("a", { href: location.href }, "Show them again"));
  return empty("Nothing is waiting", "New parts appear here by themselves.");
}

function refill() {
  refilling = refilling.catch(() => {}).then(async () => {
    while (!onePart && tasks.length < 2) {
      const data = await post("/api/claims", { pile, line, skip: [...held, ...skipped].slice(0, 1000) });
      if (!data) break;
      tasks.push(taskOf(data));
      show();
    }
    show();
  });
  return refilling;
}

function skip() {
  const { item } = tasks.shift();
  skipped.add(item);
  release(item);
  show();
  refill();
}

function answer(task, body) {
  if (task !== tasks[0]) return;
  tasks.shift();
  show();
  send(task, body);
  refill();
}

function send(task, body) {
  const name = task.data.decision?.part ?? "The audited part";
  unsent += 1;
  const sent = post(url`/api/items/${task.item}/answer`, body).then(
    (result) => {
      held.delete(task.item);
      const done = STEPS[result.step] ?? (body.outcome === "pass" ? "passed" : `rejected as ${body.label}`);
      const late = result.step === "decided" && !result.is_applied && h("span.review", "Saved. The decision service has yet to confirm it.");
      fill(status, h("span", result.before ? partLink(result.before) : name, ` ${done}.`), task.data.is_blind && result.before && revealed(result.before, body), late, button("Undo", undo, "", "U"));
      return result;
    },
    (error) => {
      const mayRetry = error.status !== 404 && error.status !== 409;
      if (!mayRetry) held.delete(task.item);
      complain(`${name} was not answered. ${error.message}`, mayRetry && button("Back to it", () => bringBack(task)));
    },
  );
  undoable.push({ task, sent });
  sent.finally(() => (unsent -= 1));
}

function revealed(before, body) {
  const agrees = before.outcome === body.outcome;
  return h(`strong.${agrees ? "pass" : "reject"}`, `The model said ${OUTCOMES[before.outcome].toLowerCase()}: you ${agrees ? "agree" : "disagree"}.`);
}

function bringBack(task) {
  held.add(task.item);
  tasks.unshift(task);
  show();
}

async function undo() {
  const { task, sent } = undoable.pop() ?? {};
  const result = await sent;
  if (!result) return;
  const undone = await post(url`/api/answers/${result.answer}/undo`);
  fill(status, undone.before ? "Taken back. The part is held again." : "Taken back.");
  if (!undone.before) return bringBack(task);
  // The queue follows the new revision a moment later.
  for (let tries = 0; tries < 30; tries += 1) {
    const data = await post(url`/api/parts/${undone.before.inspection}/claim`).catch(() => null);
    if (data) return tasks.some((each) => each.item === data.item) || bringBack(taskOf(data));
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
}

function tabs(queues) {
  const total = (count) => queues.filter((each) => !line || each.line === line).reduce((sum, each) => sum + count(each), 0);
  const tab = (name, title, count) =>
    h("a", { href: address("/review", { pile: name, line }), ariaCurrent: pile === name && !onePart ? "page" : null }, title, h("span.badge", total(count) || ""));
  return [
    tab("hold", "Held", (each) => each.hold),
    tab("equipment", "Equipment faults", (each) => each.causes.length),
    may("engineer") && tab("engineer", "Escalated and overdue", (each) => each.engineer),
  ];
}

export default async function reviewPage(main, queues) {
  const [menu, figures, faults] = [h("nav"), h("div.figures.compact"), h("div.stack.narrow")];
  const chooseLine = (event) => location.assign(address(location.pathname, { pile: query.get("pile"), line: event.target.value }));
  const lines = select({ ariaLabel: "Line", value: line ?? "", onchange: chooseLine }, [["", "All lines"], ...queues.map((each) => [each.line])]);
  main.classList.add("fills");
  fill(main, h("div.row.bar", !isAudit && menu, lines, isAudit && figures, h("span.grow"), status), pile === "equipment" ? faults : bench);
  onKeys((key) => (key === "u" ? undo : tasks[0]?.keys[key]));
  addEventListener("beforeunload", (event) => unsent && event.preventDefault());
  if (onePart) bringBack(taskOf(await post(url`/api/parts/${onePart}/claim`)));

  return async (latest) => {
    update(menu, latest.map((each) => [each.hold, each.engineer, each.causes.length]), () => tabs(latest));
    const causes = latest.filter((each) => !line || each.line === line).flatMap((each) => each.causes.map((cause) => [each.line, cause]));
    update(faults, causes.map(([name, cause]) => [name, cause.pile, cause.parts]), () =>
      causes.length ? causes.map((cause) => causeCard(...cause)) : empty("No equipment faults", "Parts that are held for one fault appear here together."),
    );
    if (pile !== "equipment") await refill();
    if (!isAudit) return;
    const audited = (await get("/api/lines")).find((each) => each.line === (line ?? (tasks[0] ?? undoable.at(-1)?.task)?.data.line));
    update(figures, audited && [audited.line, audited.escapes, audited.false_rejects], () => audited && estimates(audited));
  };
}
