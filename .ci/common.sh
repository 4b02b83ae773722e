# Sourced by the checks. Each runs from the checkout's root, with PYTHON naming an environment that can build and test.
set -euo pipefail
ROOT=$PWD
PYTHON=${PYTHON:-$ROOT/.venv/bin/python}

# Copies the sources to build/$1 and goes there. Times are kept, so a second build there is incremental.
enter_copy() {
    local copy=$ROOT/build/$1
    mkdir -p "$copy"
    rm -rf "$copy"/{fastpool,include,tests}
    tar -C "$ROOT" --format=posix --exclude='*.so' --exclude=__pycache__ -c \
        fastpool include tests setup.py pyproject.toml README.md LICENSE | tar -C "$copy" -x
    cd "$copy"
}

build_in_place() { "$PYTHON" setup.py --quiet build_ext --inplace; }

fail() {
    echo "error: $*" >&2
    exit 1
}
