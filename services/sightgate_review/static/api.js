const ROLES = ["viewer", "reviewer", "engineer", "admin"];
let csrf = "";

export async function call(method, path, body, options = {}) {
  const isFile = body instanceof Blob;
  const headers = { "X-CSRF-Token": csrf, "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  let answer;
  try {
    answer = await fetch(path, {
      ...options,
      method,
      headers: { ...headers, ...options.headers },
      body: isFile ? body : JSON.stringify(body),
    });
  } catch {
    throw new Error("The station cannot be reached.");
  }
  if (answer.status === 401) location.assign(address("/login", { next: location.pathname + location.search }));
  const content = await answer.json().catch(() => null);
  if (answer.ok) return content;
  throw Object.assign(new Error(content?.detail ?? `The station answered ${answer.status}.`), { status: answer.status });
}

export const get = (path) => call("GET", path);
export const post = (path, body = {}, options = {}) => call("POST", path, body, options);

/** A template tag that keeps each value inside its own path segment. */
export const url = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export function address(path, query) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return given ? `${path}?${given}` : path;
}

export const query = new URLSearchParams(location.search);
export const me = await get("/api/me");
csrf = me.csrf;
export const may = (role) => ROLES.indexOf(me.role) >= ROLES.indexOf(role);
