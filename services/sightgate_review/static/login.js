const form = document.querySelector("form");
const problem = form.querySelector(".problem");
const query = new URLSearchParams(location.search);
const FAILURES = {
  provider: "The identity provider did not confirm who you are. Try again.",
  account: "Your account has no role here, is disabled, or has a name that is taken. Ask an admin.",
};

async function signIn(path, body) {
  try {
    const answer = await fetch(path, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    if (!answer.ok) throw new Error((await answer.json()).detail);
    const next = new URL(query.get("next") ?? "/", location.origin);
    location.replace(next.origin === location.origin ? next.href : "/");
  } catch (error) {
    problem.textContent = error.message;
  }
}

function useLink() {
  const secret = location.hash.slice(1);
  if (!secret) return;
  history.replaceState(null, "", location.pathname);
  signIn("/api/login/link", { secret });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn("/api/login", Object.fromEntries(new FormData(form)));
});
addEventListener("hashchange", useLink);
problem.textContent = FAILURES[query.get("failed")] ?? "";
useLink();
