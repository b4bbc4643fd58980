"""A small OpenID Connect provider that signs in whoever the test names, with whatever claims."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey


def new_key():
    return RSAKey.generate_key(2048, {"kid": "1"})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server.issuer
        endpoints = {name: f"{issuer}/{name}" for name in ("authorization_endpoint", "token_endpoint", "jwks_uri")}
        self._send(
            {"keys": [self.server.key.as_dict()]} if self.path == "/jwks_uri" else endpoints | {"issuer": issuer}
        )

    def do_POST(self):
        code = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))["code"]
        self._send({"access_token": "unused", "token_type": "Bearer", "id_token": code})

    def _send(self, document):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


class Provider(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issuer, self.key = f"http://127.0.0.1:{self.server_port}", new_key()

    def approve(self, address, key=None, state=None, **claims):
        """Where the browser is sent back to, from the address that it was sent to. The code is the ID token."""
        asked, now = dict(parse_qsl(urlsplit(address).query)), int(time.time())
        usual = {"iss": self.issuer, "aud": asked["client_id"], "nonce": asked["nonce"], "iat": now, "exp": now + 600}
        token = jwt.encode({"alg": "RS256", "kid": "1"}, usual | claims, key or self.key)
        return f"{asked['redirect_uri']}?{urlencode({'code': token, 'state': state or asked['state']})}"


@contextlib.contextmanager
def running_provider():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        yield provider
        provider.shutdown()
