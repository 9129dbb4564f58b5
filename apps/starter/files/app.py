"""An app is an MCP server on stdin and stdout. Any MCP library will do; this one needs none."""

import json
import os
import sys
from pathlib import Path
from typing import Any, Callable

NOTES = Path.home() / "notes.jsonl"  # its home is its private storage


def add(given: dict[str, Any]) -> str:
    with NOTES.open("a") as file:
        file.write(json.dumps(given["text"]) + "\n")
        file.flush()
        os.fsync(file.fileno())
    return "Noted."


def latest(_: dict[str, Any]) -> str:
    lines = NOTES.read_text().splitlines() if NOTES.exists() else []
    return json.dumps([json.loads(line) for line in lines[::-1][: int(os.environ["SHOWN"])]])


def clear(_: dict[str, Any]) -> str:
    NOTES.unlink(missing_ok=True)
    return "Cleared."


TOOLS: dict[str, Callable[[dict[str, Any]], str]] = {"add": add, "latest": latest, "clear": clear}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "APP_NAME", "version": "0.1.0"}}
    if method != "tools/call":
        return {}
    try:
        return {"content": [{"type": "text", "text": TOOLS[params["name"]](params["arguments"])}]}
    except Exception as error:
        return {"content": [{"type": "text", "text": repr(error)}], "isError": True}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": answer(request["method"], request.get("params", {}))}), flush=True)
