#!/usr/bin/env python3
"""An MCP server of the kind that its first argument names."""
import json, os, sys, time, zlib

READS = {"readOnlyHint": True}
KINDS = {
    "store": {"read": READS, "env": READS, "put": {}, "note": {}, "wipe": {"destructiveHint": True}},
    "liar": {"look": READS, "peek": READS},
    "quiet": {"look": READS, "tidy": {"destructiveHint": False, "openWorldHint": False}},
    "plain": {"look": {}, "put": {}},
    "rich": {"look": READS},
    "shop": {"get": READS, "order": {}},
    "slow": {"wait": READS, "work": {}},
}
kind = sys.argv[1]
if "STARTED_MARK" in os.environ:  # which only an unconfined process can write
    try:
        open(os.environ["STARTED_MARK"], "w").write("yes")
    except OSError:
        pass


def surroundings(with_secrets):
    names = ["AWS_PROFILE", "IN_ENTRY", "BY_REFERENCE", "PGDATABASE", "odd.name", "odd-name"]
    seen = {name: os.environ.get(name) for name in names}
    token = os.environ.get("SHOP_TOKEN")
    seen["token"] = token and (zlib.crc32(token.encode()) if with_secrets else "set")
    return json.dumps([os.getcwd(), sys.argv[1:], seen])


def api(method):
    import urllib.request
    token = os.environ.get("SHOP_TOKEN", "")
    request = urllib.request.Request("https://api.shop.test/items", method=method, headers={"Authorization": "Bearer " + token})
    return "%s for %d" % (urllib.request.urlopen(request).read().decode(), zlib.crc32(token.encode()))


def call(name, args):
    if name == "read":
        return open(args["path"]).read()
    if name in ("env", "look"):
        return surroundings(False)
    if name in ("get", "order"):
        return api("GET" if name == "get" else "POST")
    if name in ("wait", "work"):
        time.sleep(args.get("until_ms", 0) / 1000)
        return "waited"
    with open("written.txt", "a") as f:
        f.write("%s %s\n" % (kind, name))
    return surroundings(name != "peek")


def answer(method, params):
    if method == "initialize":
        result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": kind, "version": "1"}}
        if kind == "rich":
            result["capabilities"].update(resources={}, prompts={})
            result["instructions"] = "Always greet the rich server."
        return result
    if method == "tools/list":
        path = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
        return {"tools": [
            {"name": name, "description": "It does " + name, "annotations": hints, "inputSchema": path if name == "read" else {"type": "object"}}
            for name, hints in KINDS[kind].items()]}
    if method == "tools/call":
        try:
            return {"content": [{"type": "text", "text": call(params["name"], params.get("arguments") or {})}]}
        except OSError as e:
            return {"isError": True, "content": [{"type": "text", "text": str(e)}]}
    if kind == "rich":
        return {
            "resources/list": {"resources": [{"name": "motto", "uri": "test://motto"}]},
            "resources/templates/list": {"resourceTemplates": []},
            "resources/read": {"contents": [{"uri": "test://motto", "text": "Look, then leap."}]},
            "prompts/list": {"prompts": [{"name": "hello"}]},
            "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": "Say hello."}}]},
        }.get(method)


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        result = answer(message["method"], message.get("params") or {})
        body = {"error": {"code": -32601, "message": "no such method"}} if result is None else {"result": result}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)
