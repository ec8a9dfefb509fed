package mcpingest_test

import (
	"fmt"

	"github.com/toolgrade/toolgrade/mcpingest"
)

func ExampleDecode() {
	tools, problems, err := mcpingest.Decode("fs", []byte(`{"tools": [
		{"name": "read", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}},
		{"name": "odd", "inputSchema": null}]}`))
	fmt.Println(tools, err)
	fmt.Println(problems[0])
	// Output:
	// [fs__read: claims read-only, declared, risk high] <nil>
	// tool 2 ("fs__odd") is left out: inputSchema is missing or null
}
