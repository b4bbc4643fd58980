import { me, post } from "./api.js";
import { field, fill, form, h } from "./dom.js";

export default function accountPage(main) {
  const password = (name, autocomplete, minLength) => h("input", { name, type: "password", autocomplete, required: true, minLength, maxLength: 200 });
  async function change({ again, ...passwords }) {
    if (again !== passwords.new) throw new Error("The two new passwords differ.");
    await post("/api/me/password", passwords);
    location.assign("/");
  }
  const fields = [
    me.password === "set" && field("Current password", password("old", "current-password", 1)),
    field("New password, of 12 characters or more", password("new", "new-password", 12)),
    field("New password again", password("again", "new-password", 12)),
    h("div.row", h("button.primary", "Set password"), h("span.quiet", "This signs you out everywhere else.")),
  ];
  const external = h("p", "Your organisation's identity provider keeps your password and your role.");
  fill(main, form("card.stack.narrow", change, h("h2", me.name), h("p.quiet", `Role: ${me.role}`), me.password === "external" ? external : fields));
}
