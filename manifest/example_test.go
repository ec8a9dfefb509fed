package manifest_test

import (
	"fmt"

	"github.com/toolgrade/toolgrade/manifest"
)

func ExampleDecode() {
	m, err := manifest.Decode("scan.toml", []byte(`
name = "scan"
command = ["./scan.sh"]
read_only = true
risk = "low"`))
	fmt.Println(m.Contract, err)
	// Output: scan: claims read-only, declared, risk high <nil>
}
