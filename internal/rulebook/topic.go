package rulebook

import "encoding/json"

// A Topic is what one part of a gate speaks of, such as a rule or a table. The laws of package contracttest
// make requests of its constants. A wrong or missing one can hide a fault from a law, and can't cause one.
type Topic struct {
	Text  string   // equal for two parts that say the same
	Tools []string // the names and patterns of the tools whose calls it may decide

	Names      []string          // texts that it may compare with a tool's name or server
	Principals []string          // names and patterns
	Args       []json.RawMessage // each argument with each value beside it, as in {"path":"src"}
	Lengths    []Length          // each argument whose size it tests, with each number beside that
	Counted    []string          // the names and patterns of earlier calls
	Numbers    []float64         // among them, any budget
	Words      []string          // among them, any window or moment

	ReadsSession bool
	ReadsTyped   bool // what the user typed
	ReadsClock   bool
	ReadsSizes   bool // a number in Args may be a length
}

// A Length is a size for the argument at a path.
type Length struct {
	Path []string
	Size int64
}
