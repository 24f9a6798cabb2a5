#!/usr/bin/env bash
# Installs the servers that some tests start, from conda-forge into .tools/servers. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
packages=(minio-server etcd kubernetes-server)
folder=${WEFT_SERVERS:-$PWD/.tools/servers}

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
