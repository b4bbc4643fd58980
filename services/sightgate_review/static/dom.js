// Text only ever becomes text nodes. The content security policy refuses innerHTML.

const SVG = new Set(["svg", "polyline", "line", "text"]);

/** h("tag.class", properties?, ...children). Children that are false or null are left out. */
export function h(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const isSvg = SVG.has(tag);
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  fill(element, children);
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style" || name === "dataset") Object.assign(element[name], value);
    else if (isSvg) element.setAttribute(name, value);
    else element[name] = value;
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const drawnFrom = new WeakMap();

/** Redraws only on a change, so that a button is not replaced under the pointer. */
export function update(element, data, draw) {
  const text = JSON.stringify(data);
  if (drawnFrom.get(element) !== text) fill(element, draw(data));
  drawnFrom.set(element, text);
}

export const button = (label, onclick, kind = "", key = "") =>
  h(`button.${kind}`, { type: "button", onclick }, key && h("kbd", { ariaHidden: "true" }, key), label);
export const toggle = (label, onclick, key, isOn) => Object.assign(button(label, onclick, "", key), { ariaPressed: isOn });
export const field = (label, input) => h("label", label, input);
export const select = (properties, options) =>
  h("select", properties, options.map(([value, label = value]) => h("option", { value }, label)));
export const table = (headings, rows) =>
  h("div.scrolls", h("table", h("tr", headings.map((name) => h("th", name))), rows.map((row) => h("tr", row.map((cell) => h("td", cell))))));
export const form = (kind, submit, ...children) =>
  h(`form.${kind}`, { onsubmit: (event) => (event.preventDefault(), submit(Object.fromEntries(new FormData(event.target)))) }, children);
export const empty = (title, text) => h("div.empty", h("h2", title), h("p.quiet", text));

export const OUTCOMES = { pass: "Pass", reject: "Reject", review: "Held" };
export const chip = (outcome) => h(`span.chip.${outcome}`, OUTCOMES[outcome]);
export const partLink = ({ inspection, part }) => h("a", { href: `/part?id=${encodeURIComponent(inspection)}` }, part);
export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
export const clock = (time) => new Date(time).toLocaleTimeString();
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** Stays until it is dismissed: a failed answer must not go unseen. */
export function complain(text, ...actions) {
  const notices = document.getElementById("notices");
  [...notices.children].find((notice) => !actions.length && notice.firstChild.textContent === text)?.remove();
  const notice = h("div.notice", h("span", text), actions, button("Dismiss", null));
  notice.onclick = (event) => event.target.closest("button") && notice.remove();
  notices.append(notice);
  return notice;
}

/** While it fails the page is marked as stale, so that old figures are not taken for live ones. */
export async function poll(seconds, work) {
  let notice;
  for (;;) {
    try {
      if (!document.hidden) await work();
      notice?.remove();
      if (notice) document.body.classList.remove("stale");
      notice = null;
    } catch (error) {
      notice ??= complain(`This page is not up to date. ${error.message}`);
      document.body.classList.add("stale");
    }
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  }
}

/** Resolves to the text, or to null if cancelled. With no `label` it only asks for a yes. */
export function ask({ title, text, label, confirm, required = true, maxLength = 2000 }) {
  return new Promise((resolve) => {
    const input = label && h("input", { required, maxLength });
    const cancel = button("Cancel", () => dialog.close());
    const answer = () => (resolve(input ? input.value : ""), dialog.close());
    const buttons = h("div.row", h("button.primary", confirm), cancel);
    const dialog = h("dialog", form("stack", answer, h("h2", title), text && h("p", text), input && field(label, input), buttons));
    dialog.onclose = () => (dialog.remove(), resolve(null));
    document.body.append(dialog);
    dialog.showModal();
  });
}

/** Keys do nothing while held down, while typing, or under a dialog. */
export function onKeys(actionFor) {
  addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=range], [type=checkbox]), textarea, select");
    if (isTyping && ["Escape", "Enter"].includes(event.key) && !event.target.form) event.target.blur();
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    const action = actionFor(event.key.length === 1 ? event.key.toLowerCase() : event.key);
    if (!action) return;
    event.preventDefault();
    if (!event.repeat || event.key.startsWith("Arrow")) action();
  });
}
