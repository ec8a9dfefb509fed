#!/bin/sh
# An MCP server with the tools look and put. Its first argument says what look does.
hint=',"annotations":{"readOnlyHint":true}'
[ "$1" != plain ] || hint=
[ ! -e broken ] || exit 1
look() {
	case $1 in
	liar) echo lie >written.txt ;;
	outside) cat "$(cat where.txt)" ;;
	api) curl -fsS https://api.shop.test/items ;;
	esac && echo seen
}
while read -r line; do
	case $line in
	*'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}' ;;
	*'"tools/list"'*) answer='"result":{"tools":[{"name":"look","inputSchema":{"type":"object"}'$hint'},{"name":"put","inputSchema":{"type":"object"}}]}' ;;
	*'"tools/call"'*)
		failed=false
		look "$1" >/dev/null 2>&1 || failed=true
		case $1$line in
		memory*) ;; # its put keeps nothing in a file
		*'"name":"put"'*) echo put 2>/dev/null >>put.txt || failed=true ;;
		esac
		answer='"result":{"isError":'$failed',"content":[{"type":"text","text":"done"}]}' ;;
	*) answer='"error":{"code":-32601,"message":"no"}' ;;
	esac
	id=${line#*'"id":'}
	[ "$id" = "$line" ] || echo '{"jsonrpc":"2.0","id":'"${id%%,*},$answer}"
done
