"""A server from its makers' image, with the settings, folder and loopback ports that it would have natively."""

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import docker
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer

from deploy.local.process import Process


@functools.cache
def engine_answers() -> bool:
    """Only an engine on this machine shares its folders and its loopback."""
    host = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")
    if os.environ.get("SIGHTGATE_NATIVE_SERVERS") or not Path(host.removeprefix("unix://")).is_socket():
        return False
    with contextlib.suppress(docker.errors.DockerException, OSError):
        return bool(docker.from_env(timeout=5).ping())
    return False


class Container(Process):
    def __init__(self, image: str, command: Sequence[object], folder: Path, ready: Callable[[], object]) -> None:
        super().__init__(command, folder.with_suffix(".log"), ready)
        self._image, self._folder = image, folder
        self._container: DockerContainer | None = None

    def launch(self) -> None:
        testcontainers_config.ryuk_disabled = True  # its reaper would listen on every interface
        owner, mount = self._folder.stat(), (str(self._folder), str(self._folder), "rw")
        how = {"entrypoint": self.command, "network_mode": "host", "user": f"{owner.st_uid}:{owner.st_gid}"}
        self._container = DockerContainer(self._image, volumes=[mount], **how).start()

    def is_running(self) -> bool:
        if self._container is None:
            return False
        wrapped = self._container.get_wrapped_container()
        wrapped.reload()
        self.log.write_bytes(wrapped.logs())
        return wrapped.status in ("created", "running")

    def kill(self) -> None:
        if self._container:
            self._container.stop(force=True)
            self._container = None
