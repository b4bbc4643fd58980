"""Installs what the chart's tests need: Helm, Kubernetes' control plane, Prometheus, Compose and rclone."""

import getpass
import shutil
import subprocess
import tempfile

from deploy.local.install import CACHE, create_environment

TOOLS = CACHE / "tools" / "bin"
_PACKAGES = (
    "docker-compose=5.5.1",
    "etcd=3.4.16",
    "kubernetes-client=1.34.3",
    "kubernetes-helm=4.2.0",
    "kubernetes-server=1.34.3",
    "prometheus=2.34.0",
    "rclone=1.73.3",
)


def install_tools() -> None:
    done, pins = TOOLS.parent / "installed", " ".join(_PACKAGES)
    if not done.exists() or done.read_text() != pins:
        shutil.rmtree(TOOLS.parent, ignore_errors=True)
        create_environment(TOOLS.parent, _PACKAGES)
        if promtool := shutil.which("promtool"):
            shutil.copy(promtool, TOOLS)
        else:
            _unpack_promtool()
        done.write_text(pins)


def _unpack_promtool() -> None:
    """conda-forge has none. Debian's package is only unpacked, because installing it would start a server."""
    if not shutil.which("apt-get"):
        raise SystemExit("Install promtool first.")
    with tempfile.TemporaryDirectory() as folder:
        options = ["-qq", "-o", f"Dir::State::Lists={folder}", "-o", f"Dir::Cache={folder}"]
        options += ["-o", f"APT::Sandbox::User={getpass.getuser()}"]
        subprocess.run(["apt-get", *options, "update"], check=True)
        # Later releases have a package for it alone.
        is_apart = subprocess.run(["apt-cache", *options, "show", "promtool"], capture_output=True).stdout
        subprocess.run(
            ["apt-get", *options, "download", "promtool" if is_apart else "prometheus"], check=True, cwd=folder
        )
        subprocess.run("dpkg-deb -x ./*.deb .", shell=True, check=True, cwd=folder)
        shutil.copy(f"{folder}/usr/bin/promtool", TOOLS)
