#!/usr/bin/env bash
# Installs the servers that some tests start: MLflow from PyPI into .tools/mlflow, and the others
# from conda-forge into .tools/servers. Needs micromamba, and `make install` first.
set -euo pipefail
cd "$(dirname "$0")/.."
packages=(minio-server etcd kubernetes-server)
folder=${WEFT_SERVERS:-$PWD/.tools/servers}

# Its requirements clash with TFX's, so it has an environment of its own.
if [ ! -x .tools/mlflow/bin/mlflow ]; then
  .tools/bin/uv venv --quiet --no-project --allow-existing --python .tools/bin/python .tools/mlflow
  .tools/bin/uv pip install --quiet --no-config --python .tools/mlflow/bin/python mlflow==3.19.0
fi

if [ "$(cat "$folder/.installed" 2>/dev/null)" = "${packages[*]}" ]; then
  exit 0
fi
if ! command -v micromamba >/dev/null; then
  echo "micromamba is not installed. Install it, or put these on PATH: ${packages[*]}" >&2
  exit 1
fi
action=create
[ -d "$folder/conda-meta" ] && action=install
micromamba "$action" --yes --quiet --prefix "$folder" --override-channels -c conda-forge "${packages[@]}"
echo "${packages[*]}" >"$folder/.installed"
