# What the scripts share: they run from the checkout's root, and install only what is missing.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

venv=${PATCHKERN_VENV:-$PWD/.venv}
deps=${PATCHKERN_DEPS:-$PWD/.deps}
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export CTEST_PARALLEL_LEVEL=${CTEST_PARALLEL_LEVEL:-$CMAKE_BUILD_PARALLEL_LEVEL}

library_packages=(gcc libc6-dev cmake ninja-build pkg-config libsimde-dev)
bench_packages=(g++ libbenchmark-dev libcsv-dev libeigen3-dev)
test_packages=(libcmocka-dev libdlpack-dev)

say() {
    echo "== $*"
}

has_avx512() {
    grep -qsw avx512_vnni /proc/cpuinfo
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# apt_get ARGUMENT...: waits for its turn, since stages run side by side.
apt_get() {
    as_root flock scripts/common.sh env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
}

# need_packages NAME...: Debian's packages.
need_packages() {
    if ! command -v apt-get >/dev/null; then
        say "This is not Debian, so these are taken to be installed: $*"
        return
    fi
    local name missing=()
    for name; do
        [[ $(flock scripts/common.sh dpkg-query -Wf '${db:Status-Status} ' "$name" 2>/dev/null) =~ (^| )installed ]] ||
            missing+=("$name")
    done
    ((${#missing[@]})) || return 0
    say "Installing with apt-get: ${missing[*]}"
    apt_get update
    apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# need_python FILE: the requirements in that file, in a virtual environment.
need_python() {
    if [[ ! -x $venv/bin/pip ]]; then
        need_packages python3-dev python3-venv
        say "Making a virtual environment in $venv"
        python3 -m venv "$venv"
    fi
    "$venv/bin/pip" install -q --no-index --dry-run -r "$1" &>/dev/null && return
    say "Installing with pip into $venv: $(grep -v '^#' "$1" | xargs)"
    "$venv/bin/pip" install -q --no-compile -r "$1"
}

# from_conda NAME SPEC...: conda-forge's packages, in $deps/NAME. Fails if they cannot be had.
from_conda() {
    local prefix=$deps/$1
    shift
    compgen -G "$prefix/conda-meta/*.json" >/dev/null && return
    command -v micromamba >/dev/null || return
    say "Installing with micromamba into $prefix: $*"
    micromamba create -y -q -p "$prefix" -c conda-forge "$@" >/dev/null
}

# Makes oneDNN, the benchmark's peer, visible to CMake.
need_onednn() {
    if from_conda onednn 'onednn=3.*=omp*'; then
        export CMAKE_PREFIX_PATH=$deps/onednn${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
    else
        say "oneDNN 3 could not be had with micromamba: to compare with it, set CMAKE_PREFIX_PATH"
    fi
}

# Makes ONNX Runtime's headers and library visible to CMake, for the plugin and its example.
need_onnxruntime() {
    if from_conda onnxruntime 'onnxruntime-cpp=1.24.2=*cpu*'; then
        export CMAKE_PREFIX_PATH=$deps/onnxruntime${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
    else
        say "ONNX Runtime could not be had with micromamba: for its plugin, set CMAKE_PREFIX_PATH"
    fi
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { echo "$output" >&2 && return 1; }
}

# build PRESET [CMAKE OPTION...]: into build/PRESET.
build() {
    say "Building build/$1"
    quietly cmake --preset "$@"
    quietly cmake --build "build/$1"
}

# Builds in other folders then reuse the objects of the first.
use_ccache() {
    need_packages ccache
    export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
    export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
}

# Configures build/dev, which holds every part of the project.
configure_dev() {
    need_packages "${library_packages[@]}" "${bench_packages[@]}" "${test_packages[@]}" libsndfile1-dev \
        libfftw3-dev libliquid-dev libsoxr-dev libvolk2-dev libzita-convolver-dev
    need_python scripts/requirements-lint.txt
    need_onednn
    need_onnxruntime
    use_ccache
    quietly cmake --preset dev -DPython_EXECUTABLE="$venv/bin/python"
}
