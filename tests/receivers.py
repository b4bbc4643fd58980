"""The far ends of the outputs: an MES behind a webhook, an MQTT subscriber and a PLC."""

import contextlib
import http.server
import json
import threading

from asyncua import sync, ua
from paho.mqtt.client import CallbackAPIVersion, Client
from standardwebhooks import Webhook, WebhookVerificationError

from tests.helpers import eventually

SECRET = "whsec_" + "c2lnaHRnYXRl" * 4
RESULT = ("ResultReady", "Ok", "ResultEvaluation", "ResultId", "PartId", "JobId", "ProductId")


class Mes(http.server.ThreadingHTTPServer):
    """Checks each signature with the standard's own library. It answers `status`, and not while `awake` is clear."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Hook)
        self.url, self.status, self.awake = f"http://127.0.0.1:{self.server_port}/hook", 204, threading.Event()
        self.tried, self.taken = [], []
        self.awake.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *error):
        self.awake.set()
        self.shutdown()
        super().__exit__(*error)


class _Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        mes, status = self.server, self.server.status
        try:
            message = Webhook(SECRET).verify(self.rfile.read(int(self.headers["content-length"])), dict(self.headers))
        except WebhookVerificationError:
            status = 401
        mes.tried.append(self.headers)
        mes.awake.wait()
        if status == 204:
            mes.taken.append(message)
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def subscriber(port, ca_file, password):
    """Yields the messages by the last word of their topic. The broker keeps its session."""
    heard, subscribed = {"gate": [], "decisions": [], "check": []}, threading.Event()
    client = Client(CallbackAPIVersion.VERSION2, "mes", clean_session=False)
    client.tls_set(str(ca_file))
    client.username_pw_set("sightgate", password)
    client.reconnect_delay_set(0.1, 0.1)
    client.on_connect = lambda *_: client.subscribe("sightgate/#", 1)
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _, __, sent: heard[sent.topic.rpartition("/")[2]].append(json.loads(sent.payload))
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        eventually(subscribed.is_set)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


class Plc:
    def __init__(self, client, line):
        self._client, self._prefix = client, f"ns={client.get_namespace_index('urn:sightgate:lines')};s={line}/"

    def node(self, name):
        return self._client.get_node(ua.NodeId.from_string(self._prefix + name))

    def read(self, *names):
        """In one request."""
        return dict(zip(names, self._client.read_values([self.node(name) for name in names]), strict=True))

    def __getitem__(self, name):
        return self.read(name)[name]

    def result(self):
        return eventually(lambda: (result := self.read(*RESULT))["ResultReady"] and result)

    def acknowledge(self, number):
        self.node("ResultAck").write_value(number, ua.VariantType.UInt32)

    def take(self):
        result = self.result()
        self.acknowledge(result["ResultId"])
        eventually(lambda: self["ResultId"] != result["ResultId"])
        return result


@contextlib.contextmanager
def plc(url, line, prepare=lambda client: None):
    client = sync.Client(url, timeout=60)
    try:
        prepare(client)
        client.connect()
        yield Plc(client, line)
    finally:
        with contextlib.suppress(Exception):
            client.disconnect()
