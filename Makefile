PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(CURDIR)/.tools/bin:$(PATH)
PIP := "$(BIN)/pip" --disable-pip-version-check

.PHONY: setup tools demo test e2e lint bench fuzz image-test pins shapes

setup: .venv/installed

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/bin/pip
	$(PIP) install --quiet --editable '.[dev]'
	"$(BIN)/python" -m compileall -q krm_reloader
	touch $@

# The real programs that the tests and the benchmark use. Needs micromamba.
tools:
	scripts/install-tools .tools

# Stamping with the default settings needs only PyYAML.
demo: | .venv/bin/pip
	@$(PIP) install --quiet 'pyyaml>=6.0.1'
	@PYTHONPATH=. "$(BIN)/python" examples/demo/demo.py

# If the programs cannot be installed, their tests skip, and pytest says so in one line.
test: setup
	-@if command -v micromamba >/dev/null; then scripts/install-tools .tools; fi
	"$(BIN)/pytest" -n auto --dist loadfile

# Runs under the real Argo CD, Flux and Reloader, where they are on PATH. See docs/testing.md.
e2e: setup
	tests/e2e/run

lint: setup
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

# Builds the function's image with buildah and runs it. Needs root.
image-test: setup
	scripts/image-test

# Pins the image's dependencies at their newest versions.
pins:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet --disable-pip-version-check --no-compile '.[jsonnet]'
	{ echo '# The versions that the image installs. `make pins` writes this file.'; \
	  build/pins/bin/pip freeze --exclude krm-reloader; } >constraints.txt

# Asks a real API server for the built-in kinds' shapes, defaults and scopes.
shapes: setup tools
	"$(BIN)/python" -m scripts.shapes.generate

bench: setup tools
	"$(BIN)/python" -m compileall -q krm_reloader
	"$(BIN)/python" benchmarks/bench.py
	"$(BIN)/python" benchmarks/repositories.py

FUZZ_SECONDS ?= 300
fuzz: setup
	$(PIP) install --quiet atheris
	for target in manifests editor settings substitution lock post-renderer chart-archive \
	  chart-values target-path committed-patch baseline; do \
	  PYTHONPATH=. "$(BIN)/python" fuzz/fuzz.py $$target -max_total_time=$(FUZZ_SECONDS) -timeout=10 || exit; \
	done
	"$(BIN)/pytest" --hypothesis-profile=long tests/configfiles/test_format_properties.py
