#!/bin/bash
# An MCP server for the tests of setup. As "files" it is local; as "shop" it calls an API.
reads='"annotations":{"readOnlyHint":true}'
any='"inputSchema":{"type":"object"}'
if [ "$1" = files ]; then
	tools='{"name":"read","inputSchema":{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]},'$reads'},
		{"name":"put",'$any'},{"name":"note",'$any'},{"name":"wipe",'$any',"annotations":{"destructiveHint":true}}'
else
	tools='{"name":"get",'$any,$reads'},{"name":"order",'$any'}'
fi
api() { curl -fsS -X "$1" -H "Authorization: Bearer $SHOP_TOKEN" https://api.shop.test/items; }
while read -r line; do
	[[ $line =~ \"id\":(\"[^\"]*\"|[0-9]+) ]] || continue
	id=${BASH_REMATCH[1]} failed=false
	case $line in
	*'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
	*'"tools/list"'*) answer='"result":{"tools":['$tools']}' ;;
	*'"tools/call"'*)
		case $line in
		*'"name":"read"'*) [[ $line =~ \"path\":\"([^\"]*)\" ]] && text=$(head -c 99 -- "${BASH_REMATCH[1]}" 2>&1 </dev/null) ;;
		*'"name":"get"'*) text=$(api GET 2>&1) ;;
		*'"name":"order"'*) text=$(api POST 2>&1) ;;
		*) text=written && echo "$line" >>written.txt ;;
		esac || failed=true
		answer='"result":{"isError":'$failed',"content":[{"type":"text","text":"'${text//[^a-zA-Z0-9 =]/ }'"}]}' ;;
	*) answer='"error":{"code":-32601,"message":"no such method"}' ;;
	esac
	echo '{"jsonrpc":"2.0","id":'"$id,${answer//[$'\n\t']/}}"
done
