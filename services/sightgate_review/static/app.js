import { get, may, me, post } from "./api.js";
import { button, complain, empty, fill, h, poll } from "./dom.js";

// Path: title, script, the least role, and whether the menu lists it.
const PAGES = {
  "/": ["Lines", "lines", "viewer", true],
  "/review": ["Review", "review", "reviewer", true],
  "/audit": ["Audit", "review", "reviewer", true],
  "/collect": ["Collect", "collect", "reviewer", true],
  "/upload": ["Upload", "upload", "reviewer", true],
  "/history": ["History", "history", "viewer", true],
  "/models": ["Models", "models", "viewer", true],
  "/people": ["People", "people", "admin", true],
  "/part": ["Part", "part", "viewer", false],
  "/account": ["Account", "account", "viewer", false],
};
const WAITING = {
  "/review": (line) => line.hold + line.causes.length + (may("engineer") ? line.engineer : 0),
  "/audit": (line) => line.audit,
  "/collect": (line) => line.collect,
};

addEventListener("unhandledrejection", (event) => complain(event.reason.message));

const badges = Object.fromEntries(Object.keys(WAITING).map((path) => [path, h("span.badge")]));
const links = Object.entries(PAGES)
  .filter(([, [, , role, isListed]]) => isListed && may(role))
  .map(([href, [title]]) => h("a", { href, ariaCurrent: href === location.pathname ? "page" : null }, title, badges[href]));
fill(
  document.querySelector("header"),
  h("a.brand", { href: "/" }, h("img", { src: "/static/icon.svg", alt: "" }), h("span", "Sightgate")),
  h("nav", links),
  h("a.who", { href: "/account" }, me.name, me.password === "unset" && h("span.chip.review", "Set a password")),
  button("Sign out", () => post("/api/logout").then(() => location.assign("/login")), "plain"),
);

const [title, script, role] = PAGES[location.pathname];
const main = document.querySelector("main");
document.title = `${title} - Sightgate`;

// A page gets the lines' queues as it starts, and may return a function to get them again as they change.
const page = may(role) ? (await import(`./${script}.js`)).default : null;
const showQueues = await page?.(main, await get("/api/queues"));
if (!page) fill(main, empty("This page is not for your role", `It needs the role ${role} or higher.`));
poll(2, async () => {
  const queues = await get("/api/queues");
  for (const [path, count] of Object.entries(WAITING)) {
    badges[path].textContent = queues.reduce((sum, line) => sum + count(line), 0) || "";
  }
  await showQueues?.(queues);
});
