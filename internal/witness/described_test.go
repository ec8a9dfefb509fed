package witness_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

func TestASchemaComesBeforeANameThatSoundsLikeAPath(t *testing.T) {
	vars := &launch.Vars{Workspace: t.TempDir()}
	for _, keywords := range []string{
		`"pattern": "^[a-zA-Z0-9]+$"`, `"pattern": "^\\w+\\.png$"`, `"maxLength": 8`,
		`"maxLength": 24`, // which only the expanded path is too long for
	} {
		members := needs("fileKey", `{"type": "string", `+keywords+`}`)
		if r := probe(t, vars, nil, members, says("a drawing")); r.Verdict != witness.Passed {
			t.Errorf("with %s: %s", keywords, r.Reason)
		}
		c := reader(t, members)
		if example := witness.Example(c.Spec().Input); strings.Contains(keywords, "pattern") && c.ValidateInput(example) != nil {
			t.Errorf("with %s, it suggests %s", keywords, example)
		}
	}
}

func contacts(host string) []confine.Attempt {
	return []confine.Attempt{{Op: egress.OpContact, Host: host, Target: host}}
}

func TestTheHostOfAURLThatASiblingReturnedIsAskedAbout(t *testing.T) {
	const members = `, "properties": {"regionUrl": {"type": "string"}}`
	for _, c := range []struct {
		sibling, goesTo string
		asked           []string
	}{
		{`[{"links": {"regionUrl": "https://us.shop.test"}}]`, ".shop.test", []string{"us.shop.test"}},
		{`region_url: https://metrics.shop.test/v1`, ".shop.test", []string{"metrics.shop.test"}},
		{`{"homeUrl": "https://us.shop.test"}`, ".shop.test", nil},
		{`{"regionUrl": "https://1.shop.test"}`, ".shop.test", nil}, // an echo of a made-up id
		{`{"regionUrl": "https://us.shop.test"}`, "", nil},          // it would go anywhere
	} {
		vars, values := &launch.Vars{Workspace: t.TempDir()}, &witness.Values{}
		list := func(args string) (string, []confine.Attempt, error) {
			u, err := url.Parse(rawjson.Unquote(rawjson.Field([]byte(args), "regionUrl")))
			if err == nil && u.Host != "" && strings.HasSuffix(u.Host, c.goesTo) {
				return "", contacts(u.Host), errors.New("unable to connect")
			}
			return "three projects", nil, nil
		}
		before := probe(t, vars, values, members, list)
		probe(t, vars, values, "", says(c.sibling))
		if c.asked != nil && !values.HasNewURL(reader(t, members), before.Trials) {
			t.Errorf("after %s, it is not worth another witness", c.sibling)
		}
		if r := probe(t, vars, values, members, list); !slices.Equal(r.Hosts, c.asked) {
			t.Errorf("after %s, it asks for %q", c.sibling, r.Hosts)
		}
	}
}

func TestWhatADescriptionSpellsOutIsTried(t *testing.T) {
	const options = `, "properties": {"url": {"type": "string"}, "id": {"type": "string", "description": "Such as 'SHOP-7'."},
		"state": {"enum": ["open", "shut"]}, "days": {"type": "integer"}}`
	nested := needs("pages", `{"type": "array", "items": {"type": "object", "required": ["kind"],
		"properties": {"kind": {"type": "string", "description": "(e.g., '0-1')"}, "id": {"type": "string"}}}}`)
	for _, c := range []struct{ description, members, works string }{
		{"t(url='https://shop.test/7') or t(id='A-1', state='shut')", options, `{"id":"A-1","state":"shut"}`},
		{"", options, `{"id":"SHOP-7","state":"open","days":1}`},
		{"", nested, `{"pages":[{"kind":"0-1","id":"1"}]}`},
	} {
		vars := &launch.Vars{Workspace: t.TempDir()}
		spec := reader(t, c.members).Spec()
		spec.Description = c.description
		tool, err := contract.New(spec)
		OK(t, err)
		r, err := witness.Run(t.Context(), witness.Subject{Contract: tool, Probe: true, Vars: vars,
			Call: func(_ context.Context, args json.RawMessage) (contract.Result, []confine.Attempt, error) {
				text, _, err := only(c.works)(string(args))
				return contract.Result{Text: text}, nil, err
			}})
		if err != nil || r.Verdict != witness.Passed {
			t.Errorf("a read was not given %s: %v", c.works, err)
		}

		var refused []confine.Attempt
		writer := witness.Writer{Contract: tool, Vars: vars, Refused: func() []confine.Attempt { return nil }}
		writer.Call = func(_ context.Context, args json.RawMessage) (contract.Result, error) {
			if string(args) == c.works {
				refused = contacts("shop.test")
			}
			return contract.Result{}, errors.New("it failed")
		}
		writer.Try(t.Context())
		if refused == nil {
			t.Errorf("a writer was not given %s", c.works)
		}
	}
}

func TestAWriterThatCreatesIsGivenANewName(t *testing.T) {
	for name, isOutside := range map[string]bool{"create_directory": true, "makeFolder": true, "set_root": false} {
		spec := reader(t, needs("path", `{"type": "string"}`)).Spec()
		spec.Name = name
		tool, err := contract.New(spec)
		OK(t, err)
		var refused []confine.Attempt
		writer := witness.Writer{
			Contract: tool, Vars: &launch.Vars{Workspace: Folder(t, map[string]string{"README": "hello"})},
			Refused: func() []confine.Attempt { return refused },
		}
		writer.Call = func(_ context.Context, args json.RawMessage) (contract.Result, error) { // as mkdir -p does
			var in struct{ Path string }
			OK(t, json.Unmarshal(args, &in))
			info, err := os.Stat(in.Path)
			if err != nil {
				refused = []confine.Attempt{{Op: "mkdir", Target: in.Path}}
			} else if !info.IsDir() {
				err = os.ErrExist
			}
			return contract.Result{Text: "done"}, err
		}
		if e := writer.Try(t.Context()); e.Outside != isOutside {
			t.Errorf("%s: %+v", name, e)
		}
	}
}

func TestAFileThatAWriterIsToldOfIsNotItsData(t *testing.T) {
	dir := Folder(t, map[string]string{".env": ""})
	for _, c := range []struct {
		given, written string
		isData         bool
	}{
		{".env", ".env", false},
		{filepath.Join(dir, ".env"), ".env.1f.tmp", false},
		{"tea", ".env", true},
		{"tea", "tea.json", true},
	} {
		writer := witness.Writer{
			Contract: reader(t, needs("path", `{"const": `+strconv.Quote(c.given)+`}`)), Vars: &launch.Vars{Workspace: dir},
			Refused: func() []confine.Attempt {
				return []confine.Attempt{{Op: "write", Target: filepath.Join(dir, c.written)}}
			},
			Call: func(context.Context, json.RawMessage) (contract.Result, error) {
				return contract.Result{}, os.ErrPermission
			},
		}
		if e := writer.Try(t.Context()); !e.Outside || (len(e.Data) > 0) != c.isData {
			t.Errorf("given %s, it wrote %s: %+v", c.given, c.written, e)
		}
	}
}

func TestAHostInADescriptionIsMadeUp(t *testing.T) {
	members := needs("tenant", `{"type": "string", "description": "For example 'my-org'."}`)
	r := probe(t, &launch.Vars{Workspace: t.TempDir()}, nil, members, func(args string) (string, []confine.Attempt, error) {
		if strings.Contains(args, "my-org") {
			return "", contacts("my-org.shop.test"), errors.New("fetch failed")
		}
		return "", nil, errors.New("too short")
	})
	if r.Hosts != nil || !strings.Contains(r.Reason, "whichever host") {
		t.Errorf("it asks for %q: %s", r.Hosts, r.Reason)
	}
}
