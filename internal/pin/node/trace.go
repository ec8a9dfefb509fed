package node

import _ "embed"

// Tracer is a script for --require. It appends the path of each script that is loaded, and of each
// missing file that is looked for in a package, to the file "loaded" beside itself.
//
//go:embed trace.cjs
var Tracer []byte
