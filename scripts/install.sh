#!/usr/bin/env bash
# Installs Weft's locked versions into the virtual environment $1, on the TFX line that this system
# can run. WEFT_PYTHON=3.10 chooses the compatible line, and 3.11 to 3.13 the current one.
# EXTRAS names optional parts, as in EXTRAS="gpu dask". WEFT_TESTING=no leaves out the test tools.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${1:-.venv}
uv_version=0.13.15
read -ra extras <<<"${EXTRAS:-}"
has_tpu() { [[ " ${extras[*]} " == *" tpu "* ]]; }

# need PACKAGE COMMAND...: installs the Debian package if the command fails.
need() {
  local package=$1 as_root=()
  shift
  "$@" >/dev/null 2>&1 && return
  if ! command -v apt-get >/dev/null; then
    echo "Weft needs $package. Install it, then run this again." >&2
    exit 1
  fi
  echo "Installing $package with apt-get."
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq ca-certificates "$package" >/dev/null
}

# Prints the first installed interpreter of these versions, or else a version for uv to download.
find_python() {
  local version candidate
  for version in "$@"; do
    # Under pyenv, the name on PATH may be a shim that does not run.
    for candidate in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python; do
      # The real path, because in an activated environment the name is a link that is about to go.
      "$candidate" -c 'import os, sys; print(os.path.realpath(sys.executable))' 2>/dev/null && return
    done
  done
  echo "$1"
}

need python3-venv python3 -c 'import ensurepip'
if [[ $(.tools/bin/uv --version 2>/dev/null) != "uv $uv_version"* ]]; then
  python3 -m venv --clear .tools
  .tools/bin/pip install --quiet --disable-pip-version-check "uv==$uv_version"
fi

# The current line's wheels need glibc 2.39.
glibc=$(getconf GNU_LIBC_VERSION | cut -d' ' -f2)
if ! has_tpu && printf '2.39\n%s\n' "$glibc" | sort --check=quiet --version-sort; then
  fitting=(3.13 3.12 3.11)
else
  fitting=(3.10)
fi
python=$(find_python "${WEFT_PYTHON:-${fitting[@]}}")
export UV_PROJECT_ENVIRONMENT=$venv
.tools/bin/uv venv --quiet --allow-existing --python "$python" "$venv"
if "$venv/bin/python" -c 'import sys; sys.exit(sys.version_info >= (3, 11))'; then
  need g++ g++ --version  # pyfarmhash has no wheel for Python 3.10
elif has_tpu; then
  echo "The tpu extra needs Python 3.10. Unset WEFT_PYTHON." >&2
  exit 1
fi

echo "Installing Weft into $venv with $("$venv/bin/python" --version). This takes a few minutes."
sync=(.tools/bin/uv sync --quiet --frozen --python "$venv/bin/python" "${extras[@]/#/--extra=}")
[ "${WEFT_TESTING:-}" != no ] || sync+=(--no-dev)
"${sync[@]}"
if has_tpu; then
  # The TPU build has the same files as the plain one that TFX requires, so it is written last.
  "${sync[@]}" --reinstall-package tensorflow-tpu
  .tools/bin/uv pip install --quiet --no-config --python "$venv/bin/python" libtpu==2.16.0rc0 \
    --find-links https://storage.googleapis.com/libtpu-tf-releases/index.html
fi
