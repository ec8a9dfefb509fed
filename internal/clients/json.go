package clients

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// decodeJSON takes JSON that may have comments and trailing commas.
func decodeJSON(text []byte) ([]byte, error) {
	if rawjson.Check(text) == nil {
		return text, nil
	}
	standard := text
	if rawjson.NestsTooDeep(text) || rawjson.CheckSyntax(text) != nil {
		tree, err := parseTree(bytes.Clone(text))
		if err != nil {
			return nil, err
		}
		tree.Standardize()
		standard = tree.Pack()
	}
	if err := rawjson.CheckSyntax(standard); err != nil {
		return nil, err
	}
	standard = asJavaScriptReads(standard)
	return standard, rawjson.Check(standard)
}

func parseTree(text []byte) (hujson.Value, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	}
	if rawjson.NestsTooDeep(text) { // before a parser that recurses
		return hujson.Value{}, fmt.Errorf("nested deeper than the limit of %d levels", limit.Nesting)
	}
	tree, err := hujson.Parse(text)
	if err != nil {
		// The parser quotes a bad literal, which may be a secret that lacks its quotes.
		cause := strings.SplitAfter(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal")[0]
		return tree, errors.New(cause)
	}
	return tree, nil
}
