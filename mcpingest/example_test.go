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
	fmt.Println(problems[0].Name, problems[0].Err)
	// Output:
	// [fs__read: claims read-only, declared, risk high] <nil>
	// fs__odd inputSchema is missing or null
}
