#!/usr/bin/python3
"""A scripted model behind Anthropic's Messages API and OpenAI's Responses API, on loopback.

Usage: model.py DIRECTORY, which holds server.pem. It listens on 443 (HTTPS) and 8080 (HTTP).

Each line of DIRECTORY/calls.jsonl is a tool call, {"name": ..., "input": ...}. The model makes them
one at a time, and then says "All done". DIRECTORY/seen.json has, of the latest request that offered
tools, the credential, the tools' names, the text of each call's result, and the whole request.
"""

import json
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DIRECTORY = Path(sys.argv[1])
LAST_WORDS = "All done"


def text_of(content):
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


def tools_of(request):
    """Codex offers its tools as an item of the input."""
    return [tool for holder in [request, *request.get("input", [])]
            for tool in holder.get("tools") or []]


def message_results(request):
    return [text_of(block["content"]) for message in request["messages"]
            for block in message["content"]
            if isinstance(block, dict) and block["type"] == "tool_result"]


def message_events(call, number):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["input"])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted",
               "content": [], "usage": usage}
    return [{"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "usage": usage,
             "delta": {"stop_reason": "tool_use" if call else "end_turn"}},
            {"type": "message_stop"}]


def response_results(request):
    return [text_of(item["output"]) for item in request["input"]
            if item.get("type", "").endswith("_call_output")]


def response_events(call, number):
    """Codex has its model call tools from JavaScript."""
    item = {"type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": LAST_WORDS}]}
    if call:
        script = f"text(await tools.{call['name']}({json.dumps(call['input'])}))"
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": "exec",
                "input": script}
    response = {"id": f"resp_{number}"}
    return [{"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response}]


APIS = {"/v1/messages": (message_results, message_events),
        "/v1/responses": (response_results, response_events)}


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def reply(self, status, text=""):
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        """426 sends Codex from a WebSocket to plain requests without its retrying."""
        self.reply(426 if self.headers["Upgrade"] else 404)

    do_HEAD = do_GET

    def next_call(self, request, tools, results):
        (DIRECTORY / "seen.json").write_text(json.dumps({
            "credential": self.headers["X-Api-Key"] or self.headers["Authorization"],
            "tools": [tool.get("name") for tool in tools], "results": results,
            "request": request}))
        calls = (DIRECTORY / "calls.jsonl").read_text().splitlines()
        return json.loads(calls[len(results)]) if len(results) < len(calls) else None

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = APIS.get(self.path.partition("?")[0])
        if not api:
            return self.reply(404)
        request = json.loads(body)
        results = api[0](request)
        tools = tools_of(request)
        call = self.next_call(request, tools, results) if tools else None
        self.reply(200, "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
                                for event in api[1](call, len(results))))


def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(DIRECTORY / "server.pem")
    secure = ThreadingHTTPServer(("127.0.0.1", 443), Model)
    secure.socket = tls.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=secure.serve_forever).start()
    ThreadingHTTPServer(("127.0.0.1", 8080), Model).serve_forever()


main()
