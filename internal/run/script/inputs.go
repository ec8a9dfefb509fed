package script

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// inputVariables returns the variable of each parameter.
func inputVariables(c contract.ToolContract, prefix string) (map[string]string, error) {
	schema, _ := rawjson.Split(c.Spec().Input) // the contract has checked it
	variables, keys := map[string]string{}, map[string]string{}
	for _, m := range schema.Child("properties") {
		variable := prefix + notInAVariable.ReplaceAllString(strings.ToUpper(m.Key), "_")
		if other, taken := keys[variable]; taken {
			err := fmt.Errorf("the parameters %q and %q would both be the variable %s", other, m.Key, variable)
			return nil, hint.Wrap(err, "rename one")
		}
		variables[m.Key] = variable
		keys[variable] = m.Key
	}
	return variables, nil
}

var notInAVariable = lazy.Regexp(`[^A-Z0-9]`)

// maxVariables is the room for all of a call's variables, which leaves most of a system's to the rest.
const maxVariables = 512 << 10

// maxVariable returns the longest NAME=VALUE that the system passes to a program, less its closing NUL.
func maxVariable() int {
	if runtime.GOOS == "windows" {
		return 32<<10 - 2
	}
	return 128<<10 - 1
}

// variablesFor returns the arguments as NAME=VALUE. A script that took a missing variable for
// an empty value would succeed at nothing. So one that may read a variable gets its value, or
// does not run; one that reads only its stdin takes any value.
func (s *Script) variablesFor(build *judge.Build, args json.RawMessage) ([]string, error) {
	members, _ := rawjson.Split(args) // the schema has checked them
	// A long value must not take the room of short ones.
	slices.SortStableFunc(members, func(a, b rawjson.Member) int { return len(a.Value) - len(b.Value) })
	var env []string
	room := maxVariables
	for _, m := range members {
		variable := s.inputs[m.Key]
		if variable == "" || rawjson.IsNull(m.Value) {
			continue
		}
		value := string(m.Value)
		switch rawjson.Kind(m.Value) {
		case '"':
			value = rawjson.Unquote(m.Value)
		case '{', '[':
			if !s.mayRead(build, variable) {
				continue
			}
			value = string(rawjson.Compact(m.Value))
		}
		entry := variable + "=" + value
		var unfit string
		switch most := min(maxVariable(), room); {
		case len(entry) > most:
			unfit = fmt.Sprintf("has %d bytes, and there is room for %d", len(value), max(most-len(variable)-1, 0))
		case strings.ContainsRune(value, 0):
			unfit = "has a NUL"
		default:
			env = append(env, entry)
			room -= len(entry)
			continue
		}
		if s.mayRead(build, variable) {
			return nil, fmt.Errorf("the script reads %q from %s, which can't hold it: it %s", m.Key, variable, unfit)
		}
	}
	return env, nil
}

// namedVariables is what searches of one build have found.
type namedVariables struct {
	mu    sync.Mutex
	build *judge.Build
	found map[string]bool
}

// mayRead reports whether the manifest or the pinned code names a variable, or has the prefix
// alone, from which to make a name. Of code that can't be read, it says yes.
func (s *Script) mayRead(build *judge.Build, variable string) bool {
	named := &s.named
	named.mu.Lock()
	defer named.mu.Unlock()
	if named.build != build {
		named.build = build
		named.found = map[string]bool{}
	}
	if _, searched := named.found[variable]; !searched {
		names := func(code []byte) bool { return s.names(code, variable) }
		named.found[variable] = names(s.Text) || anyFile(build, names)
	}
	return named.found[variable]
}

// names reports whether a text has a variable, or the prefix alone.
func (s *Script) names(code []byte, variable string) bool {
	stem := strings.TrimRight(s.Prefix, "_")
	if !bytes.Contains(code, []byte(stem)) {
		return false
	}
	return regexp.MustCompile(regexp.QuoteMeta(variable) + `\b|` + regexp.QuoteMeta(stem) + `_?\b`).Match(code)
}

// anyFile reports whether a file of a build's own code matches, or can't be read.
func anyFile(build *judge.Build, matches func(code []byte) bool) bool {
	if build.Code == nil || build.Code.Unpinned != nil {
		return true
	}
	return slices.ContainsFunc(build.Code.Files(), func(path string) bool {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return false
		}
		code, err := limit.ReadFile(path, limit.PinnedBytes-1)
		return err != nil || matches(code)
	})
}
