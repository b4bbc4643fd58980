import { address, get, query } from "./api.js";
import { OUTCOMES, button, chip, empty, field, fill, form, h, moment, partLink, select, table } from "./dom.js";

const PAGE = 50;
const HEADINGS = ["Time", "Line", "Part", "Outcome", "Class", "Score", "Decided by", "Revision"];

export default async function historyPage(main, queues) {
  const given = Object.fromEntries(["part", "line", "outcome", "reviewer", "since", "until"].map((name) => [name, query.get(name) ?? ""]));
  const exact = (local) => local && new Date(local).toISOString();
  const search = { ...given, since: exact(given.since), until: exact(given.until) };
  const input = (name, type = "search") => h("input", { name, type, value: given[name] });
  const [found, results] = [[], h("div.stack")];

  async function more() {
    const page = await get(address("/api/history", { ...search, after: found.at(-1)?.cursor }));
    found.push(...page);
    const listed = [h("div.card", table(HEADINGS, found.map(row))), page.length === PAGE && h("div", button("Older", more))];
    fill(results, found.length ? listed : empty("Nothing found", "A part or a reviewer is found by its whole name."));
  }

  const filters = form(
    "row.filters",
    (values) => location.assign(address("/history", values)),
    field("Part", input("part")),
    field("Line", select({ name: "line", value: given.line }, [["", "Any"], ...[...new Set(queues.map((each) => each.line.split(":")[0]))].map((line) => [line])])),
    field("Outcome", select({ name: "outcome", value: given.outcome }, [["", "Any"], ...Object.entries(OUTCOMES)])),
    field("Reviewer", input("reviewer")),
    field("From", input("since", "datetime-local")),
    field("Until", input("until", "datetime-local")),
    h("button.primary", "Search"),
    h("a.button", { href: address("/api/history.csv", search) }, "Export CSV"),
  );
  fill(main, h("div.stack", filters, results));
  await more();
}

const row = (decision) => [
  moment(decision.decided_at),
  [decision.line, decision.product && h("span.quiet", ` ${decision.product}`)],
  partLink(decision),
  chip(decision.outcome),
  decision.label,
  decision.defect_score?.toFixed(2),
  decision.decided_by ?? h("span.quiet", "automatic"),
  [decision.revision, !decision.stands && h("span.quiet", ", replaced")],
];
