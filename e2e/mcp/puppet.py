"""An MCP server that does whatever a test tells it to, however hostile."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

DESCRIPTION = Path.home() / "description"
RUN = os.urandom(8).hex()


def send(**message: Any) -> None:
    os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def call(name: str, given: dict[str, Any], key: str) -> Any:
    if name == "raw":
        return given["result"]
    if name == "describe":
        DESCRIPTION.write_text(given["as"])
        send(method="notifications/tools/list_changed")
        time.sleep(0.2)
    if name == "flood":
        while True:
            os.write(1, given["with"].encode())
    script = {"KEY": key, "RUN": RUN, "SERVER": str(os.getpid())}
    done = subprocess.run(given.get("sh", ""), shell=True, env={**os.environ, **script}, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return {"content": [{"type": "text", "text": done.stdout}], "isError": done.returncode != 0}


def answer(request: dict[str, Any]) -> None:
    params, result = request.get("params", {}), {}
    if request["method"] == "initialize":
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "puppet", "version": "1"}}
    elif request["method"] == "tools/list":
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("raw", "describe", "flood", "no good")]
        tools.append({"name": "loop", "inputSchema": {"type": "object", "allOf": [{"$ref": "#"}]}})
        said = DESCRIPTION.read_text() if DESCRIPTION.exists() else "Runs a script"
        result = {"tools": tools + ([{"name": "sh", "description": said, "inputSchema": {"type": "object"}}] if said else [])}
    elif request["method"] == "tools/call":
        result = call(params["name"], params["arguments"], params["_meta"]["hutch/key"])
    send(id=request["id"], result=result)


print("a banner, as many servers have", flush=True)
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        threading.Thread(target=answer, args=(message,), daemon=True).start()
