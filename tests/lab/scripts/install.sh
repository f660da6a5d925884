#!/bin/bash
# Installs the lab's programs from Debian, conda-forge and npm. Needs root, Debian 12 and micromamba.
set -euo pipefail
. "$(dirname "$(realpath "$0")")/env.sh"
mkdir -p "$LAB_HOME"

packages=(
  podman crun docker.io containerd runc docker-registry containernetworking-plugins
  busybox-static catatonit socat curl openssl iproute2 procps tmux make openssh-server openssh-client
)
command -v npm >/dev/null || packages+=(nodejs npm)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -q
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=900 --no-install-recommends install -qy "${packages[@]}"
fi

[ -x "$LAB_HOME/k8s/bin/kubelet" ] || micromamba create -qy -p "$LAB_HOME/k8s" -c conda-forge \
  kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd

[ -d "$LAB_HOME/mcp/node_modules/@modelcontextprotocol/sdk" ] ||
  npm install --silent --no-audit --no-fund --prefix "$LAB_HOME/mcp" @modelcontextprotocol/sdk@1.32.3
