"""An MCP server that misbehaves on request: `small_server.py FOLDER`. It reads its tools from FOLDER/tools.json."""

import json
import os
import sys
from pathlib import Path

folder = Path(sys.argv[1])


def called(name, given):
    with (folder / "calls").open("a") as calls:
        print(name, file=calls)
    if name == "die":
        sys.exit("out of memory")
    if name == "hang":
        return None
    text = {"flood": "x" * (17 << 20) if name == "flood" else "", "variables": json.dumps(dict(os.environ))}
    return {"content": [{"type": "text", "text": text.get(name, json.dumps(given))}], "isError": name == "fail"}


print("a banner that is not JSON", flush=True)
(folder / "pid").write_text(str(os.getpid()))
for request in map(json.loads, sys.stdin):
    method, params = request.get("method"), request.get("params", {})
    if "id" not in request or (folder / "mute").exists():
        continue
    if method == "initialize":
        about = {"name": "small", "version": "1"}
        reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
    elif method == "tools/list":
        reply = {"result": {"tools": json.loads((folder / "tools.json").read_text())}}
    elif method == "tools/call":
        reply = (result := called(params["name"], params.get("arguments"))) and {"result": result}
    else:
        reply = {"error": {"code": -32601, "message": "no such method"}}
    if reply:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
