import { h, percent } from "./dom.js";

/** What blind audits say of the model in use. */
export function estimates({ escapes, false_rejects }) {
  return [estimate(escapes, "of passes were defective"), estimate(false_rejects, "of rejects were good")];
}

function estimate(found, meaning) {
  const basis = found ? `95% interval ${percent(found.low)} to ${percent(found.high)}; ${found.wrong} of ${found.answered} audited` : "none audited yet";
  return h("div", h("strong", found ? percent(found.share) : "?"), meaning, h("small", basis));
}
