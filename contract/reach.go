package contract

import "fmt"

// A Reach is what a tool can touch, as far as that is both signed by an approver and
// enforced at every call. It is never a claim: a tool that is Declared, or that runs
// unconfined, has the zero value, which rules nothing out.
type Reach struct {
	Network NetworkReach `json:"network"`
	Writes  WriteReach   `json:"writes"`

	// ReadsNothing is true for a tool with `reads = []`: it can read its own code and
	// the system's files, and none of the user's.
	ReadsNothing bool `json:"reads_nothing,omitzero"`
}

// A NetworkReach says how much of the network a tool has. A higher one is narrower.
type NetworkReach uint8

const (
	// NetworkOpen is any host and any request. It is the zero value.
	NetworkOpen NetworkReach = iota
	// NetworkListed is any HTTP request, to the hosts that the tool's egress lists.
	NetworkListed
	// NetworkReads is HTTP requests that only read, to the hosts that the tool's egress
	// lists. Such a request still carries data out, in its URL and headers.
	NetworkReads
	// NetworkNone is no network at all.
	NetworkNone
)

// String returns "open", "listed", "reads" or "none".
func (n NetworkReach) String() string {
	switch n {
	case NetworkListed:
		return "listed"
	case NetworkReads:
		return "reads"
	case NetworkNone:
		return "none"
	default:
		return "open"
	}
}

// MarshalText returns the word of String.
func (n NetworkReach) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText reads that word. A decoded reach is only data: no tool can be given one.
func (n *NetworkReach) UnmarshalText(word []byte) error {
	for known := NetworkOpen; known <= NetworkNone; known++ {
		if known.String() == string(word) {
			*n = known
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a reach of the network: write none, reads, listed or open", word)
}

// A WriteReach says which files a tool can change, beside those in its scratch folder.
// A higher one is narrower.
type WriteReach uint8

const (
	// WritesAny is whatever the user can change. It is the zero value.
	WritesAny WriteReach = iota
	// WritesListed is the files and folders that the tool's `writes` lists.
	WritesListed
	// WritesNone is no file at all.
	WritesNone
)

// String returns "any", "listed" or "none".
func (w WriteReach) String() string {
	switch w {
	case WritesListed:
		return "listed"
	case WritesNone:
		return "none"
	default:
		return "any"
	}
}

// MarshalText returns the word of String.
func (w WriteReach) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText reads that word.
func (w *WriteReach) UnmarshalText(word []byte) error {
	for known := WritesAny; known <= WritesNone; known++ {
		if known.String() == string(word) {
			*w = known
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a reach of writes: write none, listed or any", word)
}
