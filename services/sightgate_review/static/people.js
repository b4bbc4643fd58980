import { call, get, me, post, url } from "./api.js";
import { ask, button, field, fill, form, h, moment, select, table } from "./dom.js";

const ROLES = [["viewer"], ["reviewer"], ["engineer"], ["admin"]];

export default async function peoplePage(main, queues) {
  const [people, machines, secret] = [h("div"), h("div"), h("div")];
  const name = (label) => field(label, h("input", { name: "name", required: true, maxLength: 100 }));
  const reveal = (text, value) => fill(secret, h("div.callout.review.stack", h("p", text), h("code", value))).scrollIntoView({ block: "nearest" });
  const revealLink = (who, { link }) => reveal(`Give this link to ${who}. It signs in once, within a day.`, location.origin + link);
  const change = (who, changes) => call("PATCH", url`/api/accounts/${who}`, changes).finally(load);

  async function newLink(who) {
    if ((await ask({ title: `A new link for ${who}?`, text: "Their password and sessions end.", confirm: "Make link" })) === null) return;
    revealLink(who, await post(url`/api/accounts/${who}/link`));
  }

  async function revoke(token) {
    if ((await ask({ title: `Revoke ${token}?`, text: "It stops working at once.", confirm: "Revoke" })) === null) return;
    await call("DELETE", url`/api/tokens/${token}`).finally(load);
  }

  function person({ name: who, role, is_disabled, is_local }) {
    const roles = select({ value: role, ariaLabel: `Role of ${who}`, onchange: (event) => change(who, { role: event.target.value }) }, ROLES);
    const actions = [is_local && !is_disabled && button("New link", () => newLink(who)), button(is_disabled ? "Enable" : "Disable", () => change(who, { is_disabled: !is_disabled }))];
    const isOther = who !== me.name;
    return [who, isOther && is_local ? roles : role, is_disabled ? "disabled" : is_local ? "password" : "identity provider", isOther && h("div.row", actions)];
  }

  async function load() {
    const { accounts, tokens } = await get("/api/accounts");
    const machine = (token) => [token.name, token.role, token.line ?? "any", moment(token.created_at), button("Revoke", () => revoke(token.name))];
    fill(people, table(["Name", "Role", "Signs in by", ""], accounts.map(person)));
    fill(machines, tokens.length ? table(["Name", "Role", "Line", "Made", ""], tokens.map(machine)) : h("p.quiet", "No tokens yet."));
  }

  const addPerson = async (given) => (revealLink(given.name, await post("/api/accounts", given)), load());
  const addToken = async (given) => (reveal(`The token of ${given.name}. It is not shown again.`, (await post("/api/tokens", given)).token), load());
  const lines = [["", "any"], ...queues.map((each) => [each.line])];
  fill(
    main,
    h(
      "div.stack.narrow",
      secret,
      h("section.card.stack", h("h2", "People"), people, form("row.filters", addPerson, name("Person"), field("Role", select({ name: "role", value: "reviewer" }, ROLES)), h("button.primary", "Add person"))),
      h(
        "section.card.stack",
        h("h2", "Cameras and machines"),
        machines,
        form("row.filters", addToken, name("Machine"), field("Role", select({ name: "role" }, [["camera"], ["viewer"]])), field("Line", select({ name: "line" }, lines)), h("button.primary", "Add token")),
      ),
    ),
  );
  await load();
}
