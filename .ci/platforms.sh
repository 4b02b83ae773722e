# Sourced after common.sh. What each wheel is built with and run on: linux, free-threaded, arm or windows.
# These need an x86-64 Debian or its like, with micromamba and the packages that .ci/run installs.
PLATFORM=$1
TOOLS=$ROOT/build/platforms/$PLATFORM
SYSROOT=$TOOLS/conda/x86_64-conda-linux-gnu/sysroot
case $PLATFORM in
linux) packages=(sysroot_linux-64=2.28 libgomp libstdcxx python=3.11) WHEEL=cp311-abi3-manylinux*_x86_64 ;;
free-threaded) packages=(sysroot_linux-64=2.28 libgomp python-freethreading=3.14) WHEEL=cp314t-manylinux*_x86_64 ;;
arm)
    packages=(--platform linux-aarch64 sysroot_linux-aarch64=2.28 libgomp libstdcxx python=3.11)
    WHEEL=cp311-abi3-manylinux*_aarch64 SYSROOT=${SYSROOT/x86_64-conda/aarch64-conda}
    ;;
windows) packages=(--platform win-64 python=3.11) WHEEL=cp311-abi3-win_amd64 ;;
*) fail "there is no platform $PLATFORM" ;;
esac

# Installs packages for the platform's Python into the folder $1.
install_into() {
    local tags=(--python-version 3.11 --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64)
    case $PLATFORM in
    free-threaded) tags=(--python-version 3.14 --abi cp314t "${tags[@]:2}") ;;
    arm) tags=("${tags[@]/x86_64/aarch64}") ;;
    windows) tags=(--python-version 3.11 --platform win_amd64 colorama) ;; # which pytest needs there alone
    esac
    "$PYTHON" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --upgrade --no-compile \
        --only-binary :all: --target "$1" "${tags[@]}" "${@:2}"
}

if [[ ! $TOOLS/fetched -nt $ROOT/requirements/test.txt ]]; then
    command -v micromamba >/dev/null || fail "micromamba is needed, for conda-forge's Pythons and its glibc 2.28"
    rm -rf "$TOOLS"
    micromamba create --quiet --yes --prefix "$TOOLS/conda" --override-channels --channel conda-forge "${packages[@]}"
    install_into "$TOOLS/site" -r "$ROOT/requirements/test.txt"
    touch "$TOOLS/fetched"
fi
