PYTHON ?= python$(shell cat .python-version)
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: install servers tools up down demo test lint format proto bench soak lock

install: .venv/.installed

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.14.1

# $(1): the environment's folder, $(2): its pinned requirements
define environment
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(1)
	$(UV) pip install --quiet --compile-bytecode --python $(1) -r $(2) -e .
	touch $(1)/.installed
endef

.venv/.installed: requirements/dev.txt pyproject.toml | $(UV)
	$(call environment,.venv,$<)

.venv-bench/.installed: requirements/bench.txt pyproject.toml | $(UV)
	$(call environment,.venv-bench,$<)

demo: install
	$(BIN)/sightgate demo

servers: install
	$(BIN)/python -m deploy.local install

tools: install
	$(BIN)/python -m deploy.local tools

# make up ARGS="--recipe line.yaml" runs your lines; the default is the demo's model.
up: servers
	$(BIN)/python -m deploy.local up $(ARGS)

down: install
	$(BIN)/python -m deploy.local down

# Each worker has a core. More threads would only spin.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

test: lint servers tools
	deploy/local/install-packages chromium:chromium mosquitto_passwd:mosquitto openssl:openssl \
		libaravis-0.8.so.0:libaravis-0.8-0 $(if $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m)),qemu-x86_64:qemu-user)
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(ONE_THREAD) $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

proto: install
	$(BIN)/python -m grpc_tools.protoc -Iproto --python_out=shared --pyi_out=shared proto/sightgate/v1/events.proto

# make bench ONLY="speed memory" runs some sections.
bench: .venv-bench/.installed servers
	.venv-bench/bin/python -m tests.benchmarks $(ONLY)

# make soak PARTS=2000 is shorter.
soak: servers
	$(BIN)/python -m tests.faults.soak $(PARTS)

COMPILE := $(UV) pip compile --quiet --upgrade --universal --python $(PYTHON) --no-header --no-annotate --all-extras pyproject.toml

lock: | $(UV)
	$(COMPILE) --group dev -o requirements/dev.txt
	$(COMPILE) --group bench -o requirements/bench.txt
