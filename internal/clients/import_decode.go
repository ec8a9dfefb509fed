package clients

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
)

// decode returns the top of a client's file. Of Codex's TOML, that has only the servers.
func decode(path string, data []byte) (rawjson.Object, error) {
	if isTOML(path) {
		return decodeTOML(path, data)
	}
	data, err := standardJSON(data)
	if err != nil {
		return nil, err
	}
	return rawjson.Split(data)
}

// standardJSON takes out comments and trailing commas.
func standardJSON(data []byte) ([]byte, error) {
	data, err := text.Decode(data)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("it is empty")
	}
	if nesting(data) > limit.Nesting { // before a parser that recurses
		return nil, fmt.Errorf("nested deeper than the limit of %d levels", limit.Nesting)
	}
	data, err = hujson.Standardize(append(data, '\n'))
	if err != nil {
		return nil, errors.New(quoted.ReplaceAllString(strings.TrimPrefix(err.Error(), "hujson: "), "$1"))
	}
	return data, nil
}

// The parser quotes a bad literal, which may be a secret.
var quoted = regexp.MustCompile(`(?s)(invalid literal):.*`)

var token = regexp.MustCompile(`(?s)"(?:[^"\\\n]|\\.)*"|//[^\n]*|/\*.*?\*/|[\[\]{}]`)

func nesting(data []byte) (deepest int) {
	for depth := 0; deepest <= limit.Nesting; {
		at := token.FindIndex(data)
		if at == nil {
			break
		}
		switch data[at[0]] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		data, deepest = data[at[1]:], max(deepest, depth)
	}
	return deepest
}

func decodeTOML(path string, data []byte) (rawjson.Object, error) {
	t, err := tomlfile.Parse(path, data)
	if err != nil || !t.Has("mcp_servers") {
		return nil, err
	}
	servers := t.JSON("mcp_servers")
	return rawjson.Object{{Key: "mcp_servers", Value: servers}}, t.Err()
}

// inFile puts the file's name before an error that lacks it.
func inFile(path string, err error) error {
	if _, hasName := errors.AsType[*tomlfile.Error](err); hasName {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}
