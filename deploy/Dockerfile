# From the project's folder: docker build -f deploy/Dockerfile --target runtime -t sightgate-runtime:0.1.0 .
# Every target installs the versions that the tests run on, and its own code last, so that a release is a small layer.
ARG PYTHON_IMAGE=python:3.14-slim-bookworm
# Triton runs Python 3.12, so its images copy the library, whose `runtime` keeps to that version.
ARG TRITON_PYTHON_IMAGE=python:3.12-slim-bookworm
# The first release with Python 3.12. Those before it have 3.10, which is too old.
ARG TRITON_IMAGE=nvcr.io/nvidia/tritonserver:24.12-py3
ARG UV_IMAGE=ghcr.io/astral-sh/uv:0.14.1
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2

FROM ${UV_IMAGE} AS uv

FROM ${PYTHON_IMAGE} AS base
RUN apt-get update && apt-get install -y --no-install-recommends libaravis-0.8-0 libexpat1 \
    && rm -rf /var/lib/apt/lists/* && useradd --uid 10001 --home-dir /tmp sightgate
COPY --from=uv /uv /usr/local/bin/
# The root file system will be read-only, so Python could not keep its bytecode later.
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 PYTHONUNBUFFERED=1 HOME=/tmp USER=sightgate
WORKDIR /src

# Retraining, and explanations by gradient. `--build-arg UV_TORCH_BACKEND=cpu` leaves out the CUDA libraries.
FROM base AS training
ARG UV_TORCH_BACKEND
COPY pyproject.toml requirements/dev.txt ./
RUN uv pip install --python "$(command -v python3)" -c dev.txt -r pyproject.toml --extra plant --extra train
RUN --mount=type=bind,target=/context uv pip install --python "$(command -v python3)" --no-deps /context
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["sightgate"]

# NVIDIA's image, with what the ensemble's steps import. With NumPy 2 they would return empty tensors.
FROM ${TRITON_IMAGE} AS triton
COPY --from=uv /uv /usr/local/bin/
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_BREAK_SYSTEM_PACKAGES=1 HOME=/tmp
# NVIDIA's libraries would round fp32 to TF32, and the models would fail their self-test.
ENV NVIDIA_TF32_OVERRIDE=0
WORKDIR /src
COPY deploy/local/triton.txt ./
RUN uv pip install --python "$(command -v python3)" -c triton.txt numpy onnxruntime opencv-python-headless
RUN --mount=type=bind,target=/context \
    cp -r /context/shared/sightgate "$(python3 -c 'import site; print(site.getsitepackages()[0])')"
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["/opt/tritonserver/bin/tritonserver"]

# The same server from NVIDIA's wheel, with the Python backend only and no CUDA.
FROM ${TRITON_PYTHON_IMAGE} AS triton-cpu
RUN useradd --uid 10001 --home-dir /tmp sightgate
COPY --from=uv /uv /usr/local/bin/
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 PYTHONUNBUFFERED=1 HOME=/tmp USER=sightgate
WORKDIR /src
COPY deploy/local/triton.txt ./
RUN uv pip install --python "$(command -v python3)" -c triton.txt numpy onnxruntime opencv-python-headless \
    && uv pip install --python "$(command -v python3)" -c triton.txt --no-deps nvidia-pytriton \
    && ln -s "$(python3 -c 'import site; print(site.getsitepackages()[0])')/pytriton/tritonserver" /opt/tritonserver \
    && cp "/opt/tritonserver/python_backend_stubs/$(python3 -c 'import sys; print(*sys.version_info[:2], sep=".")')"/* \
        /opt/tritonserver/backends/python/
RUN --mount=type=bind,target=/context \
    cp -r /context/shared/sightgate "$(python3 -c 'import site; print(site.getsitepackages()[0])')"
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["/opt/tritonserver/bin/tritonserver"]

# For the compose file and the evaluation set-up. MinIO publishes no image, so this is conda-forge's build.
FROM ${MICROMAMBA_IMAGE} AS conda
RUN micromamba create -y -p /tmp/minio --override-channels -c conda-forge minio-server=2025.01.20.14.49.07

FROM ${PYTHON_IMAGE} AS minio
COPY --from=conda /tmp/minio/bin/minio /usr/local/bin/
RUN install -d -o 10001 -g 10001 /data
ENV HOME=/tmp MINIO_UPDATE=off MINIO_BROWSER=off
USER 10001:10001
ENTRYPOINT ["minio", "server", "/data"]

# Every other service, with no torch. It is last, and so the default.
FROM base AS runtime
COPY pyproject.toml requirements/dev.txt ./
RUN uv pip install --python "$(command -v python3)" -c dev.txt -r pyproject.toml --extra plant
RUN --mount=type=bind,target=/context uv pip install --python "$(command -v python3)" --no-deps /context
RUN install -d -o 10001 -g 10001 /var/lib/sightgate
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["sightgate"]
