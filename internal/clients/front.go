package clients

import (
	"fmt"
	"slices"
	"strings"
)

// StubInHome is where the stub lies, from the user's home folder. It is the same for every
// user, so that a fronted entry can be shared.
const StubInHome = ".local/share/toolgrade/stub"

// frontScript begins the script of every fronted entry, and so marks it as ours. It has no
// variable with a name, which a client might expand.
const frontScript = `test -x ~/` + StubInHome + ` && exec ~/` + StubInHome + ` --client "$0" "$@"; `

// These scripts run a `command` that is a whole line, as the clients that allow one do.
const (
	splitAtBlanks = `set -f; exec $0 "$@"`
	splitByQuotes = `set -f; eval "exec $0" '"$@"'`
)

// A Fronting says how an entry is to reach the stub.
type Fronting struct {
	Entry string // the name of the remote server that it stands for, if it has no words of its own
	Line  string // its command, if that is a whole command line
	// OddNames says that it sets a variable such as a.b, which /bin/sh may drop and bash keeps.
	OddNames bool
}

// Front returns the words that go before an entry's own: the first is its command. They start
// the stub if it is there, and else the entry's own words.
func (c *Client) Front(f Fronting) []string {
	shell := []string{"/bin/sh", "-c"}
	if f.OddNames {
		shell = []string{"/bin/bash", "-pc"}
	}
	var options []string
	if f.Entry != "" {
		options = append(options, "--entry", f.Entry)
	}
	if c == cursor || c == vscode { // an editor may start a server in any folder
		options = append(options, "-C", "${workspaceFolder}")
	}
	options = append(options, "--")
	script := frontScript + fmt.Sprintf(`shift %d; exec "$@"`, len(options))
	words := slices.Concat(shell, []string{script, c.Name}, options)
	switch {
	case f.Line == "":
		return words
	case strings.ContainsAny(f.Line, `"'`):
		return slices.Concat(words, shell, []string{splitByQuotes})
	default:
		return slices.Concat(words, shell, []string{splitAtBlanks})
	}
}

// Unfront returns an entry's own words, given its command and arguments. There are none for an
// entry that setup added or parked. ok is false if the entry is not fronted.
func Unfront(words []string) (own []string, ok bool) {
	const firstOption = 4 // after the shell, its flag, the script and the client
	if len(words) < firstOption || !strings.HasPrefix(words[2], frontScript) {
		return nil, false
	}
	for i := firstOption; i < len(words); i += 2 {
		if words[i] == "--" {
			return OwnWords(words[i+1:]), true
		}
	}
	return nil, false
}

// OwnWords returns an entry's own words, given those that the stub was handed. They differ only
// where the entry's command is a whole line.
func OwnWords(handed []string) []string {
	if len(handed) > 3 && slices.Contains([]string{splitAtBlanks, splitByQuotes}, handed[2]) {
		return handed[3:]
	}
	return handed
}
