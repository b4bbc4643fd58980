import { address, may, post, url } from "./api.js";
import { ask, button, counted, h } from "./dom.js";

/** The holds of one equipment fault. There is no way to pass them together. */
export function causeCard(line, cause) {
  const parts = counted(cause.parts, "part");
  async function clear(action, title, confirm) {
    if ((await ask({ title, text: `${cause.headline}, on ${line}.`, confirm })) === null) return;
    await post(url`/api/lines/${line}/causes`, { pile: cause.pile, action, seen_at: cause.seen_at });
  }
  return h(
    "div.callout.review.stack.cause",
    h("div.row", h("strong", cause.headline), h("span", `${parts} held on ${line}${cause.view && `, camera ${cause.view}`}`)),
    h("p", cause.text),
    may("reviewer") &&
      h(
        "div.row",
        button("Re-inspect all", () => clear("reinspect", `Send ${parts} for re-inspection?`, "Send")),
        button("Reject all", () => clear("reject", `Reject ${parts}?`, "Reject")),
        h("a", { href: address("/review", { line, pile: cause.pile }) }, "One by one"),
      ),
  );
}
