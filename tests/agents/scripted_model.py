"""A stand-in for a model, on loopback, after OpenAI's chat completions and Anthropic's messages."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def reads(tool, **args):
    return "cockpit_read", {"tool": tool, "args": args}


def changes(tool, **args):
    return "cockpit_change", {"tool": tool, "args": args, "reason": "to mend it"}


def citing(text):
    """An answer that cites every call whose result the model has been shown."""
    return lambda heard: text + "".join(f" [call {each}]" for each in re.findall(r"\(id (\w+)\)", heard))


class ScriptedModel:
    """Each turn is a text, a tool call, an HTTP status, or a function of the conversation. The last one repeats."""

    def __init__(self):
        self.turns, self.requests, self.headers = [], [], []
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                model.headers.append(self.headers)
                model.requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
                status, reply = model._reply("/messages" in self.path)
                self.send_response(status)
                self.send_header("content-type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def config(self, provider="local", more=""):
        url = self.url if provider == "anthropic" else f"{self.url}/v1"
        return f'[assistant]\nprovider = "{provider}"\nmodel = "scripted"\nurl = "{url}"\n{more}\n'

    @property
    def heard(self):
        return json.dumps(self.requests[-1]["messages"])

    def _reply(self, anthropic):
        number = len(self.requests)
        turn = self.turns[min(number, len(self.turns)) - 1]
        turn = turn(self.heard) if callable(turn) else turn
        if isinstance(turn, int):
            return turn, {"error": {"message": f"turned down: {self.headers[-1]['authorization']}"}}
        common, speaks = {"id": f"reply_{number}", "model": "scripted"}, isinstance(turn, str)
        if anthropic:
            use = {} if speaks else {"type": "tool_use", "id": f"toolu_{number}", "name": turn[0], "input": turn[1]}
            return 200, common | {
                "type": "message",
                "role": "assistant",
                "content": [use or {"type": "text", "text": turn}],
                "stop_reason": "end_turn" if speaks else "tool_use",
                "usage": {"input_tokens": 1, "output_tokens": 1},
            }
        message = {"role": "assistant", "content": turn if speaks else None}
        if not speaks:
            function = {"name": turn[0], "arguments": json.dumps(turn[1])}
            message["tool_calls"] = [{"id": f"call_{number}", "type": "function", "function": function}]
        choice = {"index": 0, "message": message, "finish_reason": "stop" if speaks else "tool_calls"}
        return 200, common | {"object": "chat.completion", "created": 1, "choices": [choice]}
