// An agent on the official TypeScript SDK: node mcp_call.cjs COCKPIT HOME MODE TOOL ARGUMENTS_JSON [URL TOKEN]
// It waits until the call has ended, and prints the last MCP result with the names of its tools.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function main([command, home, mode, tool, json, url, token]) {
  const client = new Client({ name: "lab", version: "1" });
  const args = ["mcp", "--home", home, "--agent", "helper", "--tools", mode];
  await client.connect(
    url
      ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
      : new StdioClientTransport({ command, args, env: process.env }),
  );
  const tools = (await client.listTools()).tools.map((each) => each.name);
  const reason = "health check failing";
  let result = await client.callTool(
    mode === "compact"
      ? { name: "cockpit_change", arguments: { tool, args: JSON.parse(json), reason } }
      : { name: tool, arguments: { ...JSON.parse(json), reason } },
  );
  while (["pending", "running"].includes(result.structuredContent.status)) {
    result = await client.callTool({ name: "cockpit_wait", arguments: { id: result.structuredContent.id } });
  }
  console.log(JSON.stringify({ ...result, tools }));
  await client.close();
}

main(process.argv.slice(2));
