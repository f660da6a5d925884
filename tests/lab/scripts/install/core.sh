debian podman crun docker.io containerd runc docker-registry containernetworking-plugins \
  busybox-static catatonit socat curl openssl iproute2 procps tmux make python3-venv openssh-server openssh-client
command -v npm >/dev/null || debian nodejs npm

[ -d "$LAB_HOME/mcp/node_modules/@modelcontextprotocol/sdk" ] ||
  npm install --silent --no-audit --no-fund --prefix "$LAB_HOME/mcp" @modelcontextprotocol/sdk@1.32.3
