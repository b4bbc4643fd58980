import { address, get, post, url } from "./api.js";
import { empty, field, fill, form, h, select } from "./dom.js";

const PATIENCE_SECONDS = 130;

export default function uploadPage(main, queues) {
  const lines = queues.filter((each) => each.has_model);
  if (!lines.length) return void fill(main, empty("No line has a model", "A case is scored by a line's model."));
  const [files, send, progress] = [h("div.stack"), h("button.primary", "Upload and review"), h("p.quiet", { role: "status" })];
  const named = (name) => lines.find((each) => each.line === name);
  const askFor = ({ views, undeclared }) =>
    fill(
      files,
      Object.entries(undeclared).map(([name, values]) =>
        field(`Its ${name}`, select({ name: `meta.${name}`, required: true }, [[""], ...values.map((value) => [value]), ["(another)"]])),
      ),
      views.map((view, at) => field(views.length > 1 ? `Image of view ${view}` : "Image", h("input", { type: "file", name: `view${at}`, required: true }))),
    );

  async function submit(given) {
    const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
    const part = given.part || given.view0.name.slice(0, 200);
    const declared = Object.fromEntries(Object.entries(given).filter(([name]) => name.startsWith("meta.")));
    send.disabled = true;
    try {
      let inspection;
      for (const [at, view] of named(given.line).views.entries()) {
        progress.textContent = `Uploading ${given[`view${at}`].name}...`;
        ({ inspection } = await post(address(url`/api/lines/${given.line}/cases`, { part, view, ...declared }), given[`view${at}`], { headers }));
      }
      progress.textContent = "The model is looking at it...";
      for (let tries = 0; tries < 5 * PATIENCE_SECONDS; tries += 1) {
        if (await get(url`/api/parts/${inspection}`).catch(() => null)) return location.assign(address("/review", { part: inspection }));
        await new Promise((resolve) => setTimeout(resolve, 200));
      }
      throw new Error("The case is stored, but has no answer yet. It will appear on the Review page.");
    } finally {
      [send.disabled, progress.textContent] = [false, ""];
    }
  }

  askFor(lines[0]);
  fill(
    main,
    form(
      "card.stack.narrow",
      submit,
      h("h2", "One case"),
      h("p.quiet", "The model gives its opinion and its reasons. You decide: a case is never passed or rejected alone, and moves no gate."),
      field("Use the model of", select({ name: "line", onchange: (event) => askFor(named(event.target.value)) }, lines.map((each) => [each.line]))),
      field("Name of the case", h("input", { name: "part", maxLength: 200, placeholder: "The file's name" })),
      files,
      h("div.row", send, progress),
    ),
  );
}
