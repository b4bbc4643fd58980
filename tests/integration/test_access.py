import os
import re
import ssl
import subprocess

import httpx2
import pytest
import trustme

from sightgate.adapters import credentials
from sightgate.rules.access import Role
from sightgate_review import signin
from sightgate_review.accounts import registry
from tests.helpers import SIGHTGATE, client_for, run, served, signed_in, write
from tests.identity_provider import new_key, running_provider

PEOPLE = ["viewer", "reviewer", "engineer", "admin"]
MACHINES = ["camera", "viewer's token"]
# Written out here, apart from the code. A route that is not listed fails the test.
ALLOWED = {
    ("nobody", *MACHINES, *PEOPLE): "GET /health, GET /login, POST /api/login, POST /api/login/link, "
    "GET /live, GET /login/oidc, GET /login/oidc/callback",
    (
        *MACHINES,
        *PEOPLE,
    ): "GET /lines/{line}/ready, GET /inspections/{inspection}, GET /static/{name}, GET /openapi.json, "
    "GET /lines/{line}/product",
    ("viewer's token", *PEOPLE): "GET /, GET /review, GET /audit, GET /collect, GET /upload, GET /history, GET /part, "
    "GET /account, GET /models, GET /api/models, GET /api/reports/{job}, "
    "GET /people, GET /decisions, GET /objects/{key}, GET /api/lines, GET /api/queues, GET /api/history, "
    "GET /api/history.csv, GET /api/parts/{inspection}, GET /api/frames/{ref}/{number}/thumbnail, "
    "GET /api/frames/{ref}/{number}/tiles/{level}/{column}/{row}, GET /api/frames/{ref}/{number}/proposal, "
    "GET /api/frames/{ref}/{number}/explanations/{method}",
    (*PEOPLE,): "GET /api/me, POST /api/me/password, POST /api/logout",
    (*PEOPLE[1:],): "POST /api/claims, POST /api/claims/keep, POST /api/parts/{inspection}/claim, "
    "POST /api/items/{item}/answer, POST /api/answers/{answer}/undo, POST /api/lines/{line}/causes, "
    "POST /api/lines/{line}/sheet, POST /api/lines/{line}/labels, POST /api/lines/{line}/cases, "
    "POST /api/lines/{line}/changeover, "
    "POST /api/lines/{line}/stop, GET /api/lines/{line}/proposals, POST /api/lines/{line}/acknowledgements, "
    "POST /api/frames/{ref}/{number}/explanations/{method}",
    (*PEOPLE[2:],): "POST /api/lines/{line}/resume, POST /api/lines/{line}/training, "
    "DELETE /api/lines/{line}/training, POST /api/lines/{line}/approval, POST /api/lines/{line}/dismissal, "
    "POST /api/lines/{line}/waivers, POST /api/lines/{line}/rollback",
    ("camera", *PEOPLE[2:]): "POST /lines/{line}/frames, POST /lines/{line}/triggers, PUT /lines/{line}/product",
    ("admin",): "GET /api/accounts, POST /api/accounts, PATCH /api/accounts/{name}, POST /api/accounts/{name}/link, "
    "POST /api/tokens, DELETE /api/tokens/{name}",
}
PASSWORD = "correct horse battery"


@pytest.fixture(scope="module")
def provider():
    with running_provider() as running:
        yield running


@pytest.fixture(scope="module")
def station(tmp_path_factory, provider):
    root = tmp_path_factory.mktemp("access")
    recipes = [word for line in "ab" for word in ("--recipe", write(root / f"{line}.yaml", f"line: {line}".encode()))]
    oidc = {"ISSUER": provider.issuer, "CLIENT_ID": "station", "CLIENT_SECRET": "secret"}
    with served(root / "state", *recipes, env=os.environ | {f"SIGHTGATE_OIDC_{k}": v for k, v in oidc.items()}) as (
        _,
        client,
    ):
        yield client.base_url.port, root / "state"


def bearer(state, *arguments):
    return {"Authorization": f"Bearer {run('token', 'add', *arguments, '--state', state).stdout.strip()}"}


def with_csrf(client):
    client.headers["X-CSRF-Token"] = client.get("/api/me").json()["csrf"]
    return client


def test_every_route_admits_exactly_its_roles(station):
    port, state = station
    expected = {route: set(roles) for roles, routes in ALLOWED.items() for route in routes.split(", ")}
    with client_for(port, signed_in(state, "viewer")) as client:
        paths = client.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods} | {
        "GET /openapi.json"
    }
    assert routes == set(expected)
    callers = {role: signed_in(state, role) for role in ("camera", *PEOPLE)}
    callers |= {"nobody": {}, "viewer's token": bearer(state, "mes", "--role", "viewer")}
    admitted = {route: set() for route in routes}
    for role, headers in callers.items():
        with client_for(port, headers) as client:
            for route in sorted(routes, key=lambda route: "logout" in route):
                method, path = route.split()
                answer = client.request(method, re.sub(r"\{\w+\}", "0", path), json={} if method != "GET" else None)
                assert answer.status_code < 500, route
                assert "default-src 'none'" in answer.headers["content-security-policy"]
                admitted[route] |= set() if answer.status_code in (401, 403) else {role}
    assert admitted == expected


def test_a_session_changes_nothing_without_its_csrf_token_or_from_another_site(station):
    port, state = station
    session, other = signed_in(state, "admin"), signed_in(state, "admin")
    forged = [{"Cookie": session["Cookie"]}, other | {"Cookie": session["Cookie"]}]
    forged += [session | {"Origin": "http://example.invalid"}, session | {"Sec-Fetch-Site": "same-site"}]
    with client_for(port) as client:
        assert [client.post("/api/lines/b/sheet", headers=headers).status_code for headers in [*forged, session]] == [
            403
        ] * 4 + [200]
        assert (
            client.post("/api/login", json={"name": "a", "password": "b"}, headers={"Origin": "null"}).status_code
            == 403
        )
        assert client.post("/api/login", content=b" " * 5000).status_code == 413


def test_a_link_signs_in_once_and_then_a_password_does_until_the_account_is_disabled(station):
    port, state = station
    secret = run("user", "add", "Zoë O'Neil", "--role", "reviewer", "--state", state).stdout.strip().partition("#")[2]
    login = {"name": "Zoë O'Neil", "password": PASSWORD}
    with client_for(port) as client, client_for(port) as later:
        assert later.post("/api/login", json=login | {"password": ""}).status_code == 401
        cookie = client.post("/api/login/link", json={"secret": secret}).headers["set-cookie"]
        assert "HttpOnly" in cookie
        assert "has been used" in later.post("/api/login/link", json={"secret": secret}).text
        assert "12 characters" in with_csrf(client).post("/api/me/password", json={"new": "short"}).text
        assert client.post("/api/me/password", json={"new": PASSWORD}).status_code == 204
        assert "is wrong" in with_csrf(client).post("/api/me/password", json={"new": "x" * 20}).text
        assert later.post("/api/login", json=login).status_code == 204
        assert later.get("/api/me").json()["role"] == "reviewer"
        run("user", "change", "Zoë O'Neil", "--disable", "--state", state)
        assert later.get("/api/me").status_code == later.post("/api/login", json=login).status_code == 401
    stored = b"".join(path.read_bytes() for path in state.glob("ledger.sqlite*"))
    assert not any(text.encode() in stored for text in (secret, PASSWORD, cookie.split(";")[0].split("=")[1]))


def test_a_cameras_token_serves_its_own_line_until_it_is_revoked(station):
    port, state = station
    with (
        client_for(port, bearer(state, "camera-a", "--line", "a")) as camera,
        client_for(port, signed_in(state, "admin")) as admin,
    ):
        own, other = camera.post("/lines/a/frames"), admin.post("/lines/b/frames")
        assert camera.get(own.headers["location"], params={"wait": 100}).json()["reasons"] == [
            "no_model: the line has no model yet."
        ]
        assert (camera.post("/lines/b/frames").status_code, camera.get(other.headers["location"]).status_code) == (
            403,
            404,
        )
        assert admin.delete("/api/tokens/camera-a").status_code == 204
        assert camera.post("/lines/a/frames").status_code == 401


def test_guessing_is_throttled_and_sessions_and_links_expire(plant):
    database = plant.database
    with registry(database) as changes:
        changes.add("reviewer-1", Role.REVIEWER)
    session = signin.change_password(database, "reviewer-1", "", PASSWORD, "here")
    for number in range(signin.TRIES_PER_NAME):
        with pytest.raises(signin.WrongLoginError):
            signin.with_password(database, "reviewer-1", "guess", f"address-{number}")
    with pytest.raises(signin.ThrottledError):
        signin.with_password(database, "reviewer-1", PASSWORD, "here")
    plant.now += signin.WINDOW_SECONDS + 1
    assert signin.with_password(database, "reviewer-1", PASSWORD, "here")
    assert credentials.identify(database, "session", session).role == "reviewer"
    assert credentials.identify(database, "token", session) is None
    plant.now += 12 * 3600
    assert credentials.identify(database, "session", session) is None
    with registry(database) as changes:
        link = changes.link("reviewer-1").partition("#")[2]
    plant.now += 25 * 3600
    with pytest.raises(signin.WrongLoginError):
        signin.with_link(database, link)


def test_the_identity_provider_gives_the_role_and_cannot_take_over_a_local_account(station, provider):
    port, state = station
    signed_in(state, "admin", "local-admin")

    def sign_in(**claims):
        usual = {"sub": "1", "preferred_username": "visitor", "groups": ["sightgate-reviewer"]}
        with client_for(port) as client:
            back = client.get(provider.approve(client.get("/login/oidc").headers["location"], **usual | claims))
            assert back.status_code == 303
            me = client.get("/api/me").json()
            return me.get("name"), me.get("role")

    assert sign_in(groups=["staff", "sightgate-viewer", "sightgate-engineer"]) == ("visitor", "engineer")
    assert sign_in(preferred_username="local-admin") == ("visitor", "reviewer")
    assert sign_in(sub="2", preferred_username="local-admin") == sign_in(groups=["admin"]) == (None, None)
    for forged in ({"key": new_key()}, {"state": "x"}, {"nonce": "x"}, {"aud": "other"}, {"iss": "other"}, {"exp": 1}):
        assert sign_in(**forged) == (None, None), forged


def test_over_tls_the_session_cookie_is_secure(tmp_path):
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    pem = write(tmp_path / "server.pem", authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes())
    options = ["--recipe", write(tmp_path / "a.yaml", b"line: a"), "--port", "0", "--tls", pem]
    with subprocess.Popen([*SIGHTGATE, "serve", *options], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            advice = next(line for line in server.stderr if "Nobody can sign in" in line).partition("Run: sightgate ")[
                2
            ]
            url, _, secret = run(*advice.split(), cwd=tmp_path).stdout.strip().partition("/login#")
            answer = httpx2.post(
                f"{url}/api/login/link", json={"secret": secret}, verify=trust, trust_env=False, timeout=120
            )
            assert "Secure" in answer.headers["set-cookie"]
        finally:
            server.kill()
