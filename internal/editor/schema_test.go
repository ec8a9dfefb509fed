package editor_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/editor"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

// A sample is a file that the parser of its kind accepts.
type sample struct {
	source, text string
	kind         editor.Kind
}

// parse is the product's own verdict. A config may lack project, which init adds.
func parse(kind editor.Kind, text string) (err error) {
	switch kind {
	case editor.Manifest:
		_, err = manifest.Decode("f", []byte(text))
	case editor.Policy:
		_, err = policy.Parse("/", "f", []byte(text))
	case editor.Config:
		if !projectKey.MatchString(text) {
			text = "project = 'p'\n" + text
		}
		_, err = workspace.Parse([]byte(text))
	}
	return err
}

var (
	projectKey = regexp.MustCompile(`(?m)^project =`)
	fenced     = regexp.MustCompile("(?ms)^```toml[^\n]*\n(.*?)^```$")
)

// unusual has spellings that the parser accepts, and that no page shows.
var unusual = []sample{
	{"free case", "default = ' ASK '\nceiling = 'High'\n[[rule]]\neffect = 'Deny'\ntools = ['a']\nmodes = ['PLAN']", editor.Policy},
	{"times", `test = [
		{ tool = "a", expect = "ask", now = 2027-01-04T09:30:00Z, args = '{"a": null}' },
		{ tool = "a", expect = "ask", now = "2027-01-04T09:30:00.5+01:00", args = { a = { b = [{ c = 1 }] } } },
		{ tool = "a", expect = "ask", session = [{ tool = "b", times = 2, reach = { network = "None" } }] },
	]`, editor.Policy},
	{"strings of JSON", "name = 'a'\ncommand = ['a']\ntimeout_ms = 0\ninput_schema = '{\"type\": \"object\"}'", editor.Manifest},
	{"limits", "[shell]\nlimits = { memory_mb = 1 }\n[servers.a]\nentry = 'a'\nclient = 'Claude'", editor.Config},
}

// samples returns the manual's examples and the repository's fixtures.
func samples(t *testing.T) []sample {
	all := slices.Clone(unusual)
	for _, s := range unusual {
		OK(t, parse(s.kind, s.text))
	}
	counts := map[editor.Kind]int{}
	add := func(source string, text []byte) {
		for _, kind := range editor.Kinds {
			if len(bytes.TrimSpace(text)) > 0 && parse(kind, string(text)) == nil {
				all = append(all, sample{source, string(text), kind})
				counts[kind]++
			}
		}
	}
	OK(t, filepath.WalkDir(Root(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".md", ".toml", ".txtar"}, filepath.Ext(path)) {
			return err
		}
		data, err := os.ReadFile(path)
		switch filepath.Ext(path) {
		case ".toml":
			add(path, data)
		case ".md":
			for _, block := range fenced.FindAllSubmatch(data, -1) {
				add(path, block[1])
			}
		case ".txtar":
			for _, file := range txtar.Parse(data).Files {
				if filepath.Ext(file.Name) == ".toml" {
					add(path, file.Data)
				}
			}
		}
		return err
	}))
	for _, kind := range editor.Kinds {
		if counts[kind] < 10 {
			t.Fatalf("only these samples were found: %v", counts)
		}
	}
	t.Log(counts)
	return all
}

// A change is a sample with one edit.
type change struct {
	sample
	isWrong bool // it has an unknown key or a wrong type
}

// freeForm are the keys whose tables may hold anything.
var freeForm = []string{"input_schema", "output_schema", "extra", "foundry", "input", "args"}

// changes edits each key of each kind of table, where it first occurs.
func changes(t *testing.T, samples []sample) (all []change) {
	seen := map[string]bool{}
	for _, s := range samples {
		var top map[string]any
		_, err := toml.Decode(s.text, &top)
		OK(t, err)
		try := func(table map[string]any, path, key, how string, value any, isWrong bool) {
			source := string(s.kind) + path + "." + key + ": " + how
			if seen[source] {
				return
			}
			seen[source] = true
			before := maps.Clone(table)
			table[key] = value // the encoder leaves out nil
			text, err := toml.Marshal(top)
			OK(t, err)
			clear(table)
			maps.Copy(table, before)
			all = append(all, change{sample{source, string(text), s.kind}, isWrong})
		}
		var walk func(path string, value any)
		walk = func(path string, value any) {
			switch v := value.(type) {
			case []any:
				for _, element := range v {
					walk(path, element)
				}
			case []map[string]any:
				for _, element := range v {
					walk(path, element)
				}
			case map[string]any:
				try(v, path, "unknown", "added", true, true)
				for _, key := range slices.Sorted(maps.Keys(v)) {
					try(v, path, key, "a fraction", 1.5, true)
					try(v, path, key, "a list of numbers", []int{1}, true)
					try(v, path, key, "removed", nil, false)
					if word, ok := v[key].(string); ok {
						try(v, path, key, "in capitals", strings.ToUpper(word), false)
					}
					if !slices.Contains(freeForm, key) {
						walk(path+"."+key, v[key])
					}
				}
			}
		}
		walk("", top)
	}
	return all
}

// validator returns a check of TOML text against the schemas, as an editor makes it.
func validator(t *testing.T) func(s sample) error {
	schemas := map[editor.Kind]*jsonschema.Schema{}
	for _, kind := range editor.Kinds {
		var err error
		schemas[kind], err = jsonschema.CompileString("schema.json", string(kind.Schema()))
		OK(t, err)
	}
	return func(s sample) error {
		var tree map[string]any
		_, err := toml.Decode(s.text, &tree)
		OK(t, err)
		data, err := json.Marshal(tree)
		OK(t, err)
		var value any
		OK(t, json.Unmarshal(data, &value))
		return schemas[s.kind].Validate(value)
	}
}

func TestTheSchemasAgreeWithTheParsers(t *testing.T) {
	validate := validator(t)
	samples := samples(t)
	for _, s := range samples {
		if err := validate(s); err != nil {
			t.Errorf("%s is flagged: %v\n%s", s.source, err, s.text)
		}
	}
	changes := changes(t, samples)
	for _, c := range changes {
		isAccepted := parse(c.kind, c.text) == nil
		isFlagged := validate(c.sample) != nil
		switch {
		case c.isWrong && (isAccepted || !isFlagged):
			t.Errorf("%s: accepted is %v, and flagged is %v", c.source, isAccepted, isFlagged)
		case isAccepted && isFlagged:
			t.Errorf("%s is accepted, but flagged", c.source)
		}
	}
	t.Log(len(changes), "changes")
}

func TestASchemaFlagsAWrongValueAndAMissingKey(t *testing.T) {
	validate := validator(t)
	for _, s := range []sample{
		{"a word", "default = 'asks'", editor.Policy},
		{"a word in a list", "rule = [{ effect = 'ask', tools = ['a'], modes = ['plans'] }]", editor.Policy},
		{"no effect", "rule = [{ tools = ['a'] }]", editor.Policy},
		{"no offset", "test = [{ tool = 'a', expect = 'ask', now = '2027-01-04T09:30:00' }]", editor.Policy},
		{"no command", "name = 'a'", editor.Manifest},
		{"too low", "shell.limits.processes = 0", editor.Config},
		{"too high", "shell.timeout_ms = 600001", editor.Config},
	} {
		if parse(s.kind, s.text) == nil || validate(s) == nil {
			t.Errorf("%s: the parser says %v, and the schema %v", s.source, parse(s.kind, s.text), validate(s))
		}
	}
}

func TestEveryKeyHasASentenceOfHelp(t *testing.T) {
	type node struct {
		Description string
		Items       *node
		Properties  map[string]*node
		Others      json.RawMessage `json:"additionalProperties"`
	}
	var walk func(n *node)
	walk = func(n *node) {
		for key, value := range n.Properties {
			if !strings.HasSuffix(value.Description, ".") {
				t.Errorf("the help of %s is %q", key, value.Description)
			}
			walk(value)
		}
		if n.Items != nil {
			walk(n.Items)
		}
		if others := new(node); json.Unmarshal(n.Others, others) == nil {
			walk(others)
		}
	}
	for _, kind := range editor.Kinds {
		top := new(node)
		OK(t, json.Unmarshal(kind.Schema(), top))
		walk(top)
	}
}

func TestKindOf(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       editor.Kind
	}{
		{"edited.toml", "default = 'ask'\nrules = []", editor.Policy},
		{"-", "[servers.a]", editor.Config},
		{"tools/policy.toml", "name = 'policy'\ncommand = ['a']", editor.Manifest},
		{"policy.toml", "not TOML", editor.Policy},
		{"local.toml", "hide = []", editor.Config},
		{"scan.toml", "hide = []", editor.Manifest},
	} {
		if got := editor.KindOf(c.name, []byte(c.text)); got != c.want {
			t.Errorf("%s with %q is a %s", c.name, c.text, got)
		}
	}
}

func TestTheSchemaRefusesAnEmptyListThatTheParserDoes(t *testing.T) {
	schema := jsonschema.MustCompileString("policy.json", string(editor.Policy.Schema()))
	for _, key := range []string{"commands", "tools", "principals", "modes"} {
		top := map[string]any{"rule": []any{map[string]any{"effect": "deny", "tools": []any{"a"}}}}
		OK(t, schema.Validate(top))
		top["rule"].([]any)[0].(map[string]any)[key] = []any{}
		text, err := toml.Marshal(top)
		OK(t, err)
		if schema.Validate(top) == nil || parse(editor.Policy, string(text)) == nil {
			t.Errorf("%s = [] is accepted", key)
		}
	}
}
