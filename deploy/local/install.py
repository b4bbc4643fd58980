"""Installs the servers, pinned, into a cache."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
IS_ROOT = os.geteuid() == 0
# PostgreSQL refuses to run as root, and another user may not be able to reach the checkout.
CACHE = Path("/var/cache/sightgate-servers") if IS_ROOT else ROOT / ".servers"
BIN, KAFKA_LIBRARIES = CACHE / "conda" / "bin", CACHE / "kafka"
# Triton's Python backend needs NumPy 1 and an older Python, so it has an environment of its own.
_TRITON_PYTHON = "3.12"
TRITON_ENVIRONMENT = CACHE / "triton"
TRITON_PACKAGES = TRITON_ENVIRONMENT / f"lib/python{_TRITON_PYTHON}/site-packages"
TRITON = TRITON_PACKAGES / "pytriton/tritonserver"

_CONDA_PACKAGES = ("minio-server=2025.01.20.14.49.07", "postgresql=18.6", "buf=1.66.0", "mediamtx=1.17.1")
_COPY_LIBRARIES = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"


def install() -> None:
    subprocess.run([HERE / "install-packages", "java:default-jre-headless", "mvn:maven"], check=True)
    sources = [Path(__file__), HERE / "pom.xml", HERE / "triton.txt"]
    pins = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    done = CACHE / f"installed-{pins[:12]}"
    if done.exists():
        return
    for stale in CACHE.glob("installed-*"):
        stale.unlink()
    for folder in (BIN.parent, KAFKA_LIBRARIES, TRITON_ENVIRONMENT):
        shutil.rmtree(folder, ignore_errors=True)
    create_environment(BIN.parent, _CONDA_PACKAGES)
    maven = ["mvn", "-q", "-B", "-f", str(HERE / "pom.xml"), _COPY_LIBRARIES, f"-DoutputDirectory={KAFKA_LIBRARIES}"]
    subprocess.run(maven, check=True)
    shutil.rmtree(HERE / "target", ignore_errors=True)
    _install_triton()
    done.touch()


def create_environment(folder: Path, packages: Sequence[str]) -> None:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        sys.exit("Several servers and tools come from conda-forge. Install micromamba, mamba or conda first.")
    create = [conda, "create", "-q", "-y", "-p", str(folder), "--override-channels", "-c", "conda-forge"]
    subprocess.run([*create, *packages], check=True, stdout=subprocess.DEVNULL)


def _install_triton() -> None:
    """NVIDIA's wheel holds the real server, with the Python backend only."""
    uv = str(ROOT / ".tools/bin/uv")
    create_environment(TRITON_ENVIRONMENT, [f"python={_TRITON_PYTHON}"])
    pins = ["--no-deps", "--compile-bytecode", "-r", str(HERE / "triton.txt")]
    subprocess.run([uv, "pip", "install", "-q", "--python", str(TRITON_ENVIRONMENT), *pins], check=True)
    shutil.copy(
        TRITON / f"python_backend_stubs/{_TRITON_PYTHON}/triton_python_backend_stub", TRITON / "backends/python"
    )
    # The backend ignores PYTHONPATH, and checkouts share this cache.
    (TRITON_PACKAGES / "sightgate.pth").write_text(
        'import os, sys; sys.path.append(os.getenv("SIGHTGATE_SOURCE", ""))\n'
    )
