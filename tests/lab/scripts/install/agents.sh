# The MCP Inspector, which needs a newer Node than Debian's, and the reference servers.
forge agents node nodejs=22

[ -d "$LAB_HOME/agents/mcp/node_modules/@modelcontextprotocol/inspector" ] ||
  PATH=$LAB_HOME/agents/bin:$PATH npm install --silent --no-audit --no-fund --prefix "$LAB_HOME/agents/mcp" \
    @modelcontextprotocol/{sdk@1.32.3,inspector@2.12.0,server-filesystem@2026.8.31,server-everything@2026.8.31}
