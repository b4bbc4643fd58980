"""Kafka, MinIO, PostgreSQL and Triton, each on loopback with its data in one folder."""

import base64
import contextlib
import getpass
import http.client
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization

from deploy.local.container import Container, engine_answers
from deploy.local.install import BIN, IS_ROOT, KAFKA_LIBRARIES, ROOT, TRITON, TRITON_ENVIRONMENT, TRITON_PACKAGES
from deploy.local.process import Process, free_port

_WITH_LIBPYTHON = {"LD_LIBRARY_PATH": str(TRITON_ENVIRONMENT / "lib")}
_JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
_JAVA += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
# MinIO publishes no image, and Triton's lacks our runtime, so those two always run natively.
_KAFKA_IMAGE, _POSTGRES_IMAGE = "apache/kafka:4.4.0", "postgres:18"


@dataclass(frozen=True, kw_only=True)
class Servers:
    processes: dict[str, Process]
    # The SIGHTGATE_* variables that lead to them.
    settings: dict[str, str]
    # To add to those, for Kafka's listener with TLS and SASL.
    secure_kafka: dict[str, str]


@contextlib.contextmanager
def running_servers(folder: Path) -> Iterator[Servers]:
    """`folder` must be new or empty, and within reach of other users."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o711)
    password, ports = secrets.token_hex(16), {name: free_port() for name in ("kafka", "secure", "minio", "postgres")}
    processes = {
        "kafka": _kafka(_private(folder / "kafka"), ports["kafka"], ports["secure"], password),
        "minio": _minio(_private(folder / "minio"), ports["minio"], password),
        "postgres": _postgres(_private(folder / "postgres"), ports["postgres"], password),
    }
    with started(list(processes.values())):
        yield Servers(
            processes=processes,
            settings={
                "SIGHTGATE_KAFKA_SERVERS": f"127.0.0.1:{ports['kafka']}",
                "SIGHTGATE_S3_ENDPOINT": f"http://127.0.0.1:{ports['minio']}",
                "SIGHTGATE_S3_ACCESS_KEY": "sightgate",
                "SIGHTGATE_S3_SECRET_KEY": password,
                "SIGHTGATE_DATABASE_URL": f"postgresql://sightgate:{password}@127.0.0.1:{ports['postgres']}/postgres",
            },
            secure_kafka={
                "SIGHTGATE_KAFKA_SERVERS": f"127.0.0.1:{ports['secure']}",
                "SIGHTGATE_KAFKA_CA_FILE": str(folder / "kafka" / "ca.pem"),
                "SIGHTGATE_KAFKA_USERNAME": "sightgate",
                "SIGHTGATE_KAFKA_PASSWORD": password,
            },
        )


@contextlib.contextmanager
def started(processes: Sequence[Process]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for process in processes:
            stack.callback(process.stop)
            process.launch()
        for process in processes:
            process.wait_until_ready()
        yield


def service(name: str, log: Path, settings: Mapping[str, str], arguments: Sequence[object], port: int) -> Process:
    command = [sys.executable, "-m", "sightgate_station", "serve", name, "--port", port]
    command += ["--state", log.with_suffix(""), *arguments]
    return Process(command, log, lambda: _answers(port, "/health"), environment=settings)


def triton(log: Path, settings: Mapping[str, str], port: int) -> Process:
    """One replica, with gRPC on `port`. It reads its models from the bucket, so `sightgate setup` comes first."""
    http_port, bucket = free_port(), settings.get("SIGHTGATE_S3_BUCKET", "sightgate")
    command = [
        TRITON / "bin/tritonserver",
        f"--backend-directory={TRITON / 'backends'}",
        "--model-control-mode=explicit",
    ]
    command += [f"--model-repository=s3://{settings['SIGHTGATE_S3_ENDPOINT']}/{bucket}/triton/cpu"]
    command += [
        "--grpc-address=127.0.0.1",
        f"--grpc-port={port}",
        "--http-address=127.0.0.1",
        f"--http-port={http_port}",
    ]
    command += ["--allow-metrics=false", "--disable-auto-complete-config", "--exit-timeout-secs=5"]
    command += [f"--backend-config=python,shm-region-prefix-name=sightgate{port}_"]
    if collector := settings.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        tracing = (
            "mode=opentelemetry",
            f"opentelemetry,url={collector}/v1/traces",
            "level=TIMESTAMPS",
            "rate=1",
            "opentelemetry,bsp_schedule_delay=500",
        )
        command += [f"--trace-config={setting}" for setting in tracing]
    environment = {
        "PATH": f"{TRITON_ENVIRONMENT / 'bin'}:{os.environ['PATH']}",
        **_WITH_LIBPYTHON,
        "SIGHTGATE_SOURCE": str(ROOT / "shared"),
        "OPENBLAS_NUM_THREADS": "1",
        "AWS_ACCESS_KEY_ID": settings["SIGHTGATE_S3_ACCESS_KEY"],
        "AWS_SECRET_ACCESS_KEY": settings["SIGHTGATE_S3_SECRET_KEY"],
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return Process(
        command,
        log,
        lambda: _answers(http_port, "/v2/health/ready"),
        environment=environment,
        leftovers=Path(f"/dev/shm/sightgate{port}_*"),
    )


def receiver(log: Path, port: int, kind: str) -> Process:
    """An OTLP/HTTP receiver that writes the `traces` or the `metrics` that it gets to its log."""
    command = [TRITON_PACKAGES / "rotel/rotel-agent", "start", "--exporter", "blackhole"]
    command += ["--otlp-http-endpoint", f"127.0.0.1:{port}", "--otlp-grpc-endpoint", f"127.0.0.1:{free_port()}"]
    command += ["--debug-log", kind, "--debug-log-verbosity", "detailed"]
    return Process(command, log, lambda: _accepts(port), environment=_WITH_LIBPYTHON)


def mosquitto(folder: Path, port: int, password: str) -> Process:
    """With TLS from `folder`/ca.pem. The user `sightgate` may use the topics under sightgate/ and no others."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "passwords", "sightgate", password], check=True)
    (folder / "rules").write_text("user sightgate\ntopic sightgate/#\n")
    settings = {
        "user": getpass.getuser(),
        "listener": f"{port} 127.0.0.1",
        "certfile": folder / "server.pem",
        "keyfile": folder / "server.pem",
        "password_file": folder / "passwords",
        "acl_file": folder / "rules",
        "persistence": "true",
        "persistence_location": f"{folder}/",
    }
    (folder / "mosquitto.conf").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    command = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", folder / "mosquitto.conf"]
    return Process(command, folder / "mosquitto.log", lambda: _accepts(port))


def mediamtx(folder: Path, port: int, password: str) -> Process:
    """RTSP over TCP and nothing else. Anyone may publish, and the user `sightgate` may watch."""
    users = [{"user": "any", "permissions": [{"action": "publish"}]}]
    users.append({"user": "sightgate", "pass": password, "permissions": [{"action": "read"}]})
    settings = {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"], "authInternalUsers": users}
    unused = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
    (folder / "mediamtx.yml").write_text(json.dumps(settings | unused | {"paths": {"all_others": None}}))
    return Process([BIN / "mediamtx", folder / "mediamtx.yml"], folder / "mediamtx.log", lambda: _accepts(port))


def _private(folder: Path) -> Path:
    folder.mkdir(mode=0o700)
    return folder


def _answers(port: int, path: str) -> bool:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200


def _accepts(port: int) -> bool:
    socket.create_connection(("127.0.0.1", port), timeout=10).close()
    return True


def _kafka(folder: Path, port: int, secure_port: int, password: str) -> Process:
    authority, controller = trustme.CA(key_type=trustme.KeyType.RSA), f"127.0.0.1:{free_port()}"
    authority.cert_pem.write_to_path(folder / "ca.pem")
    # Kafka reads only PKCS #8 keys.
    certificate = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "server.pem").write_bytes(key + certificate.cert_chain_pems[0].bytes())
    listeners = f"PLAINTEXT://127.0.0.1:{port},SASL_SSL://127.0.0.1:{secure_port},CONTROLLER://{controller}"
    login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    properties = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.bootstrap.servers": controller,
        "controller.listener.names": "CONTROLLER",
        "listeners": listeners,
        "advertised.listeners": listeners,
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "server.pem",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login,
        "log.dirs": folder / "data",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 1000,
        "broker.session.timeout.ms": 4000,
        "broker.heartbeat.interval.ms": 500,
        "auto.create.topics.enable": "false",
    }
    config = folder / "server.properties"
    config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
    user = f"SCRAM-SHA-512=[name=sightgate,password={password}]"
    format_storage = ["kafka.tools.StorageTool", "format", "--standalone", f"--cluster-id={cluster}", "-c", str(config)]
    subprocess.run(
        [*_JAVA, "-cp", f"{KAFKA_LIBRARIES}/*", *format_storage, "--add-scram", user],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    if engine_answers():
        command = [*_JAVA, "-cp", "/opt/kafka/libs/*", "kafka.Kafka", config]
        return Container(_KAFKA_IMAGE, command, folder, lambda: _accepts(port))
    command = [*_JAVA, "-cp", f"{KAFKA_LIBRARIES}/*", "kafka.Kafka", config]
    return Process(command, folder.with_suffix(".log"), lambda: _accepts(port))


def _minio(folder: Path, port: int, password: str) -> Process:
    environment = {"MINIO_ROOT_USER": "sightgate", "MINIO_ROOT_PASSWORD": password}
    environment |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "AWS_EC2_METADATA_DISABLED": "true"}
    command = [BIN / "minio", "server", folder / "data", "--address", f"127.0.0.1:{port}", "--quiet"]
    command += ["--certs-dir", folder / "certs"]
    log = folder.with_suffix(".log")
    return Process(command, log, lambda: _answers(port, "/minio/health/cluster"), environment=environment)


def _postgres(folder: Path, port: int, password: str) -> Process:
    user = "nobody" if IS_ROOT else None
    (folder / "password").write_text(password)
    if user:
        shutil.chown(folder, user)
    initdb = [
        BIN / "initdb",
        "-D",
        folder / "data",
        "-U",
        "sightgate",
        "-A",
        "scram-sha-256",
        "-E",
        "UTF8",
        "--no-sync",
    ]
    initdb += ["--no-locale", "--pwfile", folder / "password"]
    subprocess.run(list(map(str, initdb)), check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)
    options = ["-D", folder / "data", "-h", "127.0.0.1", "-p", port, "-k", ""]

    def is_ready() -> bool:
        return not subprocess.run(
            [BIN / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "sightgate"]
        ).returncode

    if engine_answers():
        return Container(_POSTGRES_IMAGE, ["postgres", *options], folder, is_ready)
    return Process(
        [BIN / "postgres", *options], folder.with_suffix(".log"), is_ready, user=user, stop_signal=signal.SIGINT
    )
