package witness_test

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

func TestAMadeUpValueFits(t *testing.T) {
	vars := &launch.Vars{Workspace: t.TempDir()}
	for _, c := range []struct{ name, schema, want string }{
		{"a", `"type": "string", "format": "uuid"`, `"00000000-0000-4000-8000-000000000000"`},
		{"a", `"type": "string", "format": "email", "pattern": "^(?!\\.)\\S+@\\S+$"`, `"probe@probe.test"`},
		{"a", `"type": "string", "format": "ipv4"`, `"192.0.2.1"`},
		{"a", `"type": "string", "example": "SHOP-7"`, `"SHOP-7"`},
		{"a", `"type": "string", "minLength": 3`, `"eee"`},
		{"a", `"type": "string", "pattern": "^[A-Z]{2,}-\\d+$"`, `"EE-1"`},
		{"a", `"type": "string", "pattern": "^(app|tbl)[0-9a-f]+$", "minLength": 6`, `"appeee"`},
		{"a", `"type": "string", "pattern": "^https?://[a-z]+\\.[a-z]+/$"`, `"https://probe.test/"`},
		{"a", `"anyOf": [{"type": "string", "pattern": "^\\d{4}$"}, {"type": "null"}]`, `"1111"`},
		{"a", `"type": "integer", "exclusiveMinimum": 1`, `2`},
		{"a", `"type": "integer", "minimum": 10, "multipleOf": 4`, `12`},
		{"a", `"type": "integer", "maximum": -5`, `-5`},
		{"a", `"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1`, `0.5`},
		{"year", `"type": "integer"`, `2020`},
		{"profile_id", `"type": "string"`, `"1"`},
		{"pullNumber", `"type": "string"`, `"1"`},
		{"user_id", `"type": "string", "pattern": "^U[A-Z]{3}$"`, `"UEEE"`},
		{"sourceURLs", `"type": "array", "items": {"type": "string"}`, `["https://probe.test/"]`},
		{"start_date", `"type": "string"`, `"2020-01-02"`},
		{"end-date", `"type": "string"`, `"2020-01-03"`},
		{"sha", `"type": "string", "maxLength": 7`, `"e"`},
		{"graphql_query", `"type": "string"`, `"{ __typename }"`},
		{"grid", `"type": "string"`, `"e"`},
	} {
		r := probe(t, vars, nil, needs(c.name, "{"+c.schema+"}"), says("here it is"))
		if want := `{"` + c.name + `":` + c.want + `}`; len(r.Trials) == 0 || string(r.Trials[0].Input) != want {
			t.Errorf("for %s, the first probe is not %s: %+v", c.schema, want, r.Trials)
		}
	}
}

func TestAPatternMakesUpNoHost(t *testing.T) {
	schema := needs("a", `{"type": "string", "pattern": "^https://[a-z]+\\.com$"}`)
	if r := probe(t, &launch.Vars{Workspace: t.TempDir()}, nil, schema, says("x")); len(r.Trials) > 0 {
		t.Errorf("it was probed with %s", r.Trials[0].Input)
	}
}

func TestNoOneIsAskedAboutAMadeUpHost(t *testing.T) {
	vars := &launch.Vars{Workspace: t.TempDir()}
	for _, c := range []struct {
		name, schema, goesTo string
		asked                []string
	}{
		{"url", "", "%", nil},
		{"server", "", "https://%", nil},
		{"tenant", "", "https://%.shop.test", nil},
		{"page", `, "examples": ["https://example.com/a"]`, "%", nil},
		{"url", "", "https://api.shop.test/?%", []string{"api.shop.test"}},
		{"region", `, "default": "eu", "enum": ["eu"]`, "https://%.shop.test", []string{"eu.shop.test"}},
	} {
		r := probe(t, vars, nil, needs(c.name, `{"type": "string"`+c.schema+`}`), func(args string) (string, []confine.Attempt, error) {
			given := rawjson.Unquote(rawjson.Field([]byte(args), c.name))
			u, err := url.Parse(strings.Replace(c.goesTo, "%", given, 1))
			if err != nil || u.Host == "" {
				return "", nil, errors.New("not a URL")
			}
			return "it could not be fetched", []confine.Attempt{{Op: egress.OpContact, Host: u.Host, Target: u.Host}}, nil
		})
		if !slices.Equal(r.Hosts, c.asked) || r.Verdict == witness.Passed {
			t.Errorf("with %s in %s: %s, and it asks for %q", c.name, c.goesTo, r.Verdict, r.Hosts)
		}
	}
}
