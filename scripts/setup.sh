#!/usr/bin/env bash
# Makes .venv from the pinned versions. `make demo` and `make test` call it with the Python to use.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1
[[ ! -x .venv/bin/pip ]] || python=.venv/bin/python
pip=(.venv/bin/pip install --quiet --constraint constraints.txt)

exit_with_error() {
    echo "error: $*" >&2
    exit 1
}

query_python() {
    "$python" -c "import importlib.metadata, platform, sys, sysconfig; print($1)" 2>/dev/null
}

is_installed() {
    query_python "importlib.metadata.version('$1')" >/dev/null
}

version=$(query_python '"%d.%d" % sys.version_info[:2]') || exit_with_error "cannot run $python, or it is older than Python 3.15"
if ((${version#3.} < 15)); then
    [[ $python != .venv/bin/python ]] || exit_with_error ".venv has Python $version, and 3.15 is needed. Delete .venv and run this again"
    exit_with_error "$python is Python $version, and 3.15 is needed. Name it, as in: make demo PYTHON=/path/to/python3.15"
fi

platform=$(query_python 'platform.system(), platform.machine(), sys.maxsize.bit_length() + 1, *platform.libc_ver()')
[[ $platform =~ ^(Darwin\ arm64|Linux\ (x86_64|aarch64)\ 64\ glibc\ 2\.(2[89]|[3-9][0-9])) ]] ||
    exit_with_error "torch has no build for $platform. Use 64-bit Linux with glibc 2.28 or later (on Windows, WSL) or a Mac with Apple silicon"

if [[ $python != .venv/bin/python ]] || ! { is_installed fairseq || is_installed fairseq-fixed; }; then
    for compiler in "${CC:-$(query_python 'sysconfig.get_config_var("CC")')}" "${CXX:-$(query_python 'sysconfig.get_config_var("CXX")')}"; do
        command -v "${compiler%% *}" >/dev/null ||
            exit_with_error "fairseq is built from source and needs ${compiler%% *} (Debian: apt install build-essential; macOS: xcode-select --install)"
    done
    [[ -e $(query_python 'sysconfig.get_path("include")')/Python.h ]] ||
        exit_with_error "fairseq is built from source and needs Python's headers (Debian: apt install python$version-dev)"
fi
if [[ $platform != Linux\ x86_64* ]] && ! { is_installed fastchrf && is_installed sentencex; }; then
    command -v cargo >/dev/null ||
        exit_with_error "fastchrf has no wheel for $platform, and its build needs Rust (https://rustup.rs)"
fi
[[ -x .venv/bin/pip ]] || "$python" -m venv .venv || exit_with_error "cannot make .venv (Debian: apt install python$version-venv)"
python=.venv/bin/python

echo "Installing into .venv; the first time takes a few minutes"
if [[ $platform == Linux* ]] && ! is_installed torch && ! nvidia-smi --list-gpus &>/dev/null; then
    "${pip[@]}" --no-deps --retries 0 --timeout 10 --index-url https://download.pytorch.org/whl/cpu torch &>/dev/null ||
        echo "torch's CPU build could not be fetched, so this takes its default build, which is several GB larger"
fi

if is_installed fairseq-fixed; then
    "${pip[@]}" --editable '.[dev]'
else # only uv can override the official fairseq's pins
    "${pip[@]}" uv
    .venv/bin/uv pip install --quiet --python "$python" --constraint constraints.txt --override overrides.txt \
        --compile-bytecode --editable '.[dev]' fairseq==0.12.2
fi
