PYTHON ?= python3
VERSION := $(shell cat .python-version)
UV := .uv/bin/uv
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo test test-quick lint bench accuracy scale lock check-image check-dashboard

install: $(INSTALLED)

$(UV):
	@$(PYTHON) -c 'import platform as p, sys; sys.exit((p.system(), p.machine()) == ("Darwin", "x86_64") and "TensorFlow has no build for Intel Macs: use Compose (docs/operations.md). On Apple silicon, name an arm64 Python with PYTHON=.")'
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv

# uv finds the Python that .python-version names, or else downloads it.
$(INSTALLED): requirements.txt pyproject.toml .python-version | $(UV)
	test -x $(BIN)/python$(VERSION) || $(UV) venv --quiet --clear --seed --python $(VERSION) .venv
	$(UV) pip install --quiet --python .venv --compile-bytecode -r requirements.txt -e .
	$(BIN)/python -m compileall -q include
	touch $@

demo: install
	@$(BIN)/metalcast demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-quick: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not integration"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks.speed $(ONLY)

accuracy: install
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.editions
	$(BIN)/python -m benchmarks.joint_paths

scale: install
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.functions

check-image:
	sh docker/check_image.sh

# The pandas that Superset needs has no build for a later Python.
dashboard/.venv/installed: dashboard/requirements.txt | $(UV)
	$(UV) venv --quiet --clear --no-project --python '>=3.11,<3.13' dashboard/.venv
	$(UV) pip install --quiet --python dashboard/.venv --compile-bytecode -r $<
	touch $@

check-dashboard: install dashboard/.venv/installed
	$(BIN)/pytest tests/dashboard/check_dashboard.py

lock: $(UV)
	$(UV) pip compile --quiet --upgrade --universal --python-version $(VERSION) --all-extras \
		--no-header --no-annotate pyproject.toml -o requirements.txt
	$(UV) pip compile --quiet --upgrade --universal --python-version 3.11 --no-header \
		--no-annotate dashboard/requirements.in -o dashboard/requirements.txt

# The secrets of docker-compose.yaml. Made once: the database's volume remembers its passwords.
.env:
	umask 077 && $(PYTHON) docker/generate_secrets.py > $@.new && mv $@.new $@
