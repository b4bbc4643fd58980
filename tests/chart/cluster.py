"""Kubernetes' own API server and controllers on loopback, and a node whose pods are local processes."""

import base64
import contextlib
import ipaddress
import itertools
import json
import os
import random
import re
import secrets
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import httpx2
import trustme

from deploy.local.process import Process, free_port
from deploy.local.tools import TOOLS
from tests.helpers import eventually, run, write

NAMESPACE = "sightgate"
CORE = f"/api/v1/namespaces/{NAMESPACE}"
_CONTROLLERS = "deployment,replicaset,statefulset,job,serviceaccount,garbagecollector"
_HOSTS = re.compile(rf"(?:([\w-]+)\.)?([\w-]+)\.{NAMESPACE}\.svc")


@dataclass(frozen=True)
class Cluster:
    api: httpx2.Client
    environment: dict

    def helm(self, *arguments, **options):
        return run(*arguments, command=[TOOLS / "helm"], env=self.environment, **options)

    def kubectl(self, *arguments, **options):
        return run(*arguments, command=[TOOLS / "kubectl"], env=self.environment, **options)

    def get(self, path):
        return self.api.get(path).raise_for_status().json()


@contextlib.contextmanager
def running_cluster(folder):
    """Its namespace enforces the restricted Pod Security level."""
    authority, token, port = trustme.CA(), secrets.token_hex(16), free_port()
    store, peer, url = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", f"https://127.0.0.1:{port}"
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := folder / "server.pem")
    config = {
        "clusters": [{"name": "it", "cluster": {"server": url, "certificate-authority": str(folder / "ca.pem")}}],
        "users": [{"name": "it", "user": {"token": token}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it", "namespace": NAMESPACE}}],
        "current-context": "it",
    }
    kubeconfig = write(folder / "kubeconfig", json.dumps(config).encode())
    tokens = write(folder / "tokens.csv", f"{token},admin,admin,system:masters".encode())
    etcd = [TOOLS / "etcd", f"--data-dir={folder}/etcd", f"--listen-client-urls={store}", "--unsafe-no-fsync"]
    etcd += [f"--advertise-client-urls={store}", f"--listen-peer-urls={peer}"]
    server = [TOOLS / "kube-apiserver", f"--etcd-servers={store}", f"--secure-port={port}", "--bind-address=127.0.0.1"]
    server += ["--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", f"--token-auth-file={tokens}"]
    server += [f"--tls-cert-file={pem}", f"--tls-private-key-file={pem}", f"--service-account-issuer={url}"]
    server += [f"--service-account-key-file={pem}", f"--service-account-signing-key-file={pem}"]
    server += ["--authorization-mode=RBAC", "--service-cluster-ip-range=192.0.2.0/24"]
    manager = [TOOLS / "kube-controller-manager", f"--kubeconfig={kubeconfig}", f"--controllers={_CONTROLLERS}"]
    manager += ["--leader-elect=false", "--secure-port=0"]
    trust, login = ssl.create_default_context(cafile=folder / "ca.pem"), {"Authorization": f"Bearer {token}"}
    with httpx2.Client(base_url=url, headers=login, verify=trust, timeout=60, trust_env=False) as api:
        cluster = Cluster(api, {"PATH": os.defpath, "HOME": str(folder), "KUBECONFIG": str(kubeconfig)})
        processes = [
            Process(etcd, folder / "etcd.log", lambda: True),
            Process(server, folder / "server.log", lambda: answers(api, "/readyz")),
            Process(manager, folder / "manager.log", lambda: True),
        ]
        with contextlib.ExitStack() as stack:
            for process in processes:
                stack.callback(process.kill)
                process.start()
            restricted = {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
            api.post("/api/v1/namespaces", json={"metadata": restricted}).raise_for_status()
            eventually(lambda: answers(api, f"{CORE}/serviceaccounts/default"))
            yield cluster


def answers(client, url):
    with contextlib.suppress(httpx2.TransportError):
        return client.get(url).is_success
    return False


@dataclass
class Pod:
    manifest: dict
    address: str
    process: Process | None = None
    exit_status: int | None = None

    @property
    def name(self):
        return self.manifest["metadata"]["name"]

    @property
    def labels(self):
        return self.manifest["metadata"]["labels"]

    @property
    def component(self):
        return self.labels["app.kubernetes.io/component"]

    @property
    def container(self):
        (container,) = self.manifest["spec"]["containers"]
        return container

    def host(self, port):
        numbers = {own["name"]: own["containerPort"] for own in self.container["ports"]}
        return f"{self.address}:{numbers[port]}"

    def passes(self, probe):
        request = self.container[probe]["httpGet"]
        with httpx2.Client(trust_env=False, timeout=30) as client:
            return answers(client, f"http://{self.host(request['port'])}{request['path']}")


class Node:
    """Stands in for scheduler and kubelet. A pod's command, environment and volumes are its own, except that paths
    lead into local folders, and that 0.0.0.0 and the cluster's names become loopback addresses.
    """

    def __init__(self, cluster, images, folder):
        """`images` are folders, by repository."""
        self._cluster, self._images, self._folder = cluster, images, folder
        self._free = itertools.count(int(ipaddress.ip_address(f"127.{random.randrange(1, 250)}.0.1")))
        self._addresses, self._stopping = {}, threading.Event()
        self._tasks, self._deleted, self._were_ready = [], {}, set()
        self.running, self.ended = {}, []
        # The components of which two pods ran at once.
        self.doubled = set()

    def pod(self, component):
        (found,) = [pod for pod in list(self.running.values()) if pod.component == component]
        return found

    @contextlib.contextmanager
    def working(self):
        with ThreadPoolExecutor(64) as threads:
            self._tasks = [threads.submit(self._watch, threads)]
            try:
                yield self
            finally:
                self._stopping.set()
                self._tasks[0].exception()
                for deleted in self._deleted.values():
                    deleted.set()
        self.check()

    def check(self):
        """Raises what went wrong with any pod."""
        for task in self._tasks:
            if task.done():
                task.result()

    def _watch(self, threads):
        while not self._stopping.wait(0.2):
            for manifest in self._cluster.get(f"{CORE}/pods")["items"]:
                if (uid := manifest["metadata"]["uid"]) not in self._deleted:
                    self._deleted[uid] = threading.Event()
                    pod = Pod(manifest, self._address_of(manifest["metadata"]["name"]))
                    self._tasks.append(threads.submit(self._run, uid, pod))
                if "deletionTimestamp" in manifest["metadata"]:
                    self._deleted[uid].set()

    def _run(self, uid, pod):
        binding = {"metadata": {"name": pod.name}, "target": {"name": "local"}}
        self._cluster.api.post(f"{CORE}/pods/{pod.name}/binding", json=binding).raise_for_status()
        if pod.container["name"] == "ingest":  # it would exit and be restarted until Triton is there
            eventually(lambda: "triton" in self._were_ready)
        pod.process = self._process(pod, self._folder / uid)
        if pod.component in {other.component for other in list(self.running.values())}:
            self.doubled.add(pod.component)
        self.running[uid], is_job = pod, pod.manifest["spec"]["restartPolicy"] == "Never"
        try:
            pod.process.launch()
            if is_job:
                eventually(lambda: not pod.process.is_running())
            else:
                pod.process.wait_until_ready()
                self._were_ready.add(pod.component)
                self._report(pod, phase="Running", conditions=[{"type": "Ready", "status": "True"}])
                self._deleted[uid].wait()
            pod.exit_status = None if self._stopping.is_set() else pod.process.stop()
        finally:
            pod.process.kill()
        self.ended.append(self.running.pop(uid))
        if is_job:
            self._report(pod, phase="Failed" if pod.exit_status else "Succeeded")
        elif not self._stopping.is_set():
            self._cluster.api.delete(f"{CORE}/pods/{pod.name}", params={"gracePeriodSeconds": 0})

    def _report(self, pod, **status):
        patch = {"json": {"status": status}, "headers": {"Content-Type": "application/merge-patch+json"}}
        self._cluster.api.patch(f"{CORE}/pods/{pod.name}/status", **patch).raise_for_status()

    def _address_of(self, name):
        return self._addresses.setdefault(name, str(ipaddress.ip_address(next(self._free))))

    def _resolve(self, match):
        pod, service = match[1], self._cluster.get(f"{CORE}/services/{match[2]}")["spec"]
        if pod:
            assert service["clusterIP"] == "None"
            return self._address_of(pod)
        pods = list(self.running.values())
        return next(pod.address for pod in pods if service["selector"].items() <= pod.labels.items())

    def _process(self, pod, folder):
        container = pod.container
        image = self._images[container["image"].partition(":")[0]]
        volumes = {volume["name"]: self._volume(pod, volume, folder) for volume in pod.manifest["spec"]["volumes"]}
        mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
        mounts["/opt"] = image / "opt"

        def local_path(match):
            """A path outside the volumes would not exist, or could not be written."""
            mount = max((mount for mount in mounts if f"{match[0]}/".startswith(f"{mount}/")), key=len)
            return f"{mounts[mount]}{match[0].removeprefix(mount)}"

        def local(word):
            word = re.sub(r"(?:^|(?<==))/.*", local_path, word)
            return _HOSTS.sub(self._resolve, word).replace("0.0.0.0", pod.address)

        libraries = (image / "usr/bin/python3").resolve().parents[1] / "lib"
        variables = [f"PATH={image}/usr/bin:{os.defpath}", f"LD_LIBRARY_PATH={libraries}"]
        for variable in container["env"]:
            if secret := variable.get("valueFrom", {}).get("secretKeyRef"):
                variables.append(f"{variable['name']}={self._secret(secret['name'])[secret['key']]}")
            else:
                variables.append(f"{variable['name']}={local(variable['value'])}")
        command = ["env", "-i", "-C", mounts["/tmp"], *variables, *map(local, container["command"] + container["args"])]
        # Triton names its shared memory after this, which lets it be removed.
        shared = [f"--backend-config=python,shm-region-prefix-name={folder.name}_"] if "/dev/shm" in mounts else []
        return Process(
            command + shared,
            folder / f"{pod.name}.log",
            lambda: pod.passes("startupProbe") and pod.passes("readinessProbe"),
            leftovers=Path(f"/dev/shm/{folder.name}_*"),
        )

    def _volume(self, pod, volume, folder):
        claim = volume.get("persistentVolumeClaim")
        path = self._folder / claim["claimName"] if claim else folder / volume["name"]
        path.mkdir(parents=True, exist_ok=True)
        if source := volume.get("configMap"):
            files = self._cluster.get(f"{CORE}/configmaps/{source['name']}").get("data", {})
        elif source := volume.get("secret"):
            files = self._secret(source["secretName"])
        else:
            return path
        for item in source.get("items") or [{"key": name, "path": name} for name in files]:
            write(path / item["path"], files[item["key"]].replace("0.0.0.0", pod.address).encode())
        return path

    def _secret(self, name):
        data = self._cluster.get(f"{CORE}/secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}
