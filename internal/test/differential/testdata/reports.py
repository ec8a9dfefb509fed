"""An MCP server whose reads link to a report that it holds in memory, and to a file."""
import json, sys

reports = {}
READS = {"readOnlyHint": True}


def call(name, args):
    if name == "put":
        with open("draft.txt", "w") as f:
            f.write(args.get("text", ""))
        return {"type": "text", "text": "saved"}
    uri = "file:draft.txt"
    if name == "report":
        uri = "report:" + args.get("text", "")
        reports[uri] = "all about " + uri
    return {"type": "resource_link", "uri": uri, "name": name}


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}, "resources": {}}, "serverInfo": {"name": "reports", "version": "1"}}
    if method == "tools/list":
        schema = {"type": "object", "properties": {"text": {"type": "string"}}}
        return {"tools": [{"name": n, "inputSchema": schema, "annotations": a} for n, a in [("report", READS), ("draft", READS), ("put", {})]]}
    if method == "tools/call":
        return {"content": [call(params["name"], params.get("arguments") or {})]}
    if method == "resources/read":
        uri = params["uri"]
        return {"contents": [{"uri": uri, "text": open("draft.txt").read() if uri == "file:draft.txt" else reports[uri]}]}
    raise KeyError(method)


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        try:
            body = {"result": answer(message["method"], message.get("params") or {})}
        except (KeyError, OSError) as e:
            body = {"error": {"code": -32601, "message": "unknown: %s" % e}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)
