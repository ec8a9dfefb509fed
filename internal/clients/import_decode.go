package clients

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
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
	if filepath.Base(path) == claudeOwn && rawjson.CheckSyntax(data) == nil { // the client writes any text there
		data = asJavaScriptReads(data)
	}
	return rawjson.Split(data)
}

var errEmpty = errors.New("it is empty")

// standardJSON is [standardize] for a file in any encoding, which must not be empty.
func standardJSON(data []byte) ([]byte, error) {
	data, err := text.Decode(data)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errEmpty
	}
	return standardize(data)
}

func decodeTOML(path string, data []byte) (rawjson.Object, error) {
	t, err := tomlfile.Parse(path, data)
	if err != nil || !t.Has(codex.serversKey) {
		return nil, err
	}
	servers := t.JSON(codex.serversKey)
	return rawjson.Object{{Key: codex.serversKey, Value: servers}}, t.Err()
}

// inFile puts the file's name before an error that lacks it.
func inFile(path string, err error) error {
	if _, hasName := errors.AsType[*tomlfile.Error](err); hasName {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}
