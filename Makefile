# Each target sets up what it needs, in .venv. PYTHON is the interpreter (3.11 or later) that makes that environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PY := $(BIN)/python
CHECK := PYTHON="$(PY)"
FUZZ_CALLS ?= 1000000
FUZZ_SEED ?= 0
COMPANIONS := $(wildcard fastpool/_run/lazy*.py) fastpool/_run/graphs.py \
	fastpool/onnx.py fastpool/torch fastpool/xarray
GENERATED_PAGES := docs/gallery docs/reference/generated
PLATFORMS := linux free-threaded arm windows
export ORT_DISABLE_TELEMETRY := 1
# Packages are installed uncompiled. Without cached bytecode, each subprocess of a test would compile them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo build test test-peers test-newer-torch docs test-docs bench report lint fuzz sanitize test-serial \
	test-emulated test-no-avx test-simde test-layers wheel wheels test-wheel test-wheels test-git $(PLATFORMS:%=test-%) clean

demo: build
	PYTHONPATH=. "$(PY)" examples/demo.py

build: $(VENV)/has-build $(VENV)/has-test
	@echo "Building fastpool; the first time takes a few minutes."
	"$(PY)" setup.py --quiet build_ext --inplace

# Several processes share the cores, so OpenMP's threads mustn't spin.
test: build
	OMP_WAIT_POLICY=passive "$(PY)" -m pytest -q --numprocesses=auto --maxprocesses=4 --doctest-modules fastpool tests \
		$(addprefix --ignore=,$(COMPANIONS) tests/peers tests/companions tests/site)

test-peers: build $(VENV)/has-peers $(VENV)/has-bench
	"$(PY)" -m pytest -q --doctest-modules $(COMPANIONS) tests/peers tests/companions

# This needs micromamba.
test-newer-torch: build
	$(CHECK) .ci/newer-torch

# Sphinx writes pages for the gallery and for each function into docs/ first. Old ones would linger.
docs: build $(VENV)/has-docs
	rm -rf build/site $(GENERATED_PAGES)
	PYTHONPATH="$(CURDIR)" "$(PY)" -m sphinx --quiet --fail-on-warning --fresh-env --doctree-dir build/doctrees \
		docs build/site
	@echo "Open build/site/index.html"

# This needs Debian's chromium and chromium-driver.
test-docs: docs
	"$(PY)" -m pytest -q tests/site

# Compares with whichever peers are installed; `make test-peers` installs them all.
bench: build $(VENV)/has-bench
	"$(PY)" -m bench run $(ARGS)

report: build $(VENV)/has-bench
	"$(PY)" -m bench report $(ARGS)

lint: $(VENV)/has-lint
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	PATH="$(BIN):$$PATH" cython-lint $$(find fastpool -name '*.pyx' -o -name '*.pxd')
	find include fastpool bench tests -name '*.[ch]' -exec "$(BIN)/clang-format" --dry-run --Werror {} +
	"$(BIN)/mypy" --no-site-packages

# These two need Clang, with its sanitizer and OpenMP runtimes. Tests that measure memory would measure ASan's.
sanitize: $(VENV)/has-build $(VENV)/has-test
	$(CHECK) FASTPOOL_TEST_SCALE=0.3 .ci/sanitized -m pytest -q --capture=sys tests \
		-m "not (build or plans or resources or huge or primitives)"

fuzz: $(VENV)/has-build $(VENV)/has-test
	$(CHECK) .ci/sanitized -m tests.safety.fuzz $(FUZZ_CALLS) $(FUZZ_SEED)

test-layers: build
	$(CHECK) .ci/layers

test-serial: build
	$(CHECK) .ci/serial

# The rest need an x86-64 Debian or its like, with micromamba and the packages that .ci/run installs.
test-emulated: test-arm test-no-avx test-simde

test-simde: $(VENV)/has-build $(VENV)/has-test
	$(CHECK) .ci/simde

test-no-avx: wheel
	$(CHECK) .ci/installed no-avx

test-wheel: wheel $(VENV)/has-lint
	$(CHECK) .ci/installed pythons

test-git: $(VENV)/has-build
	$(CHECK) .ci/installed from-git

wheel: build/wheel-linux

# Leaves the sdist and every wheel in wheelhouse/.
wheels: $(PLATFORMS:%=build/wheel-%)

test-wheels: $(PLATFORMS:%=test-%)

$(PLATFORMS:%=test-%): test-%: build/wheel-%
	$(CHECK) .ci/platform $*

build/wheel-%: build/sdist .ci/wheel
	$(CHECK) .ci/wheel $*
	touch $@

build/sdist: setup.py pyproject.toml MANIFEST.in README.md $(VENV)/has-build $(VENV)/has-wheel \
		$(shell find include fastpool -name '*.py*' ! -name '*.pyc' ! -type d -o -name '*.pxd' -o -name '*.[ch]')
	rm -rf wheelhouse *.egg-info
	"$(PY)" -m build --quiet --sdist --no-isolation --outdir wheelhouse
	mkdir -p build
	touch $@

clean:
	rm -rf build wheelhouse fastpool/*.so fastpool/*/*.so *.egg-info $(GENERATED_PAGES)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: requirements/%.txt | $(VENV)/pyvenv.cfg
	"$(PY)" -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@
