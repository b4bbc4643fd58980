// This page's leases. They are renewed only while someone is at the screen.
import { post } from "./api.js";

const [RENEW_SECONDS, IDLE_SECONDS] = [25, 300];
export const held = new Set();
let lastActive = Date.now();

export function release(...items) {
  items.forEach((item) => held.delete(item));
  return post("/api/claims/keep", { renew: [], release: items }, { keepalive: true });
}

for (const kind of ["keydown", "pointermove", "pointerdown"]) addEventListener(kind, () => (lastActive = Date.now()));
addEventListener("pagehide", () => held.size && release(...held));
addEventListener("pageshow", (event) => event.persisted && location.reload());
setInterval(() => {
  // If this fails the lease ends, and the station refuses an answer to a part that someone else has taken.
  if (held.size && Date.now() - lastActive < 1000 * IDLE_SECONDS) post("/api/claims/keep", { renew: [...held], release: [] }).catch(() => {});
}, 1000 * RENEW_SECONDS);
