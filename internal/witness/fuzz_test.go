package witness

import (
	"regexp"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// What is made up is JSON. A string matches its pattern or is the plain word, and names no real host.
func FuzzMadeUpValues(f *testing.F) {
	f.Add(`^[A-Z]{2,}-\d+(a*)*$`, []byte(`{"type":"object","required":["a"],"properties":{"a":{"type":"number","multipleOf":0.5}}}`))
	f.Add(`^https://[a-z]+\.com$`, []byte(`{"type":"array","minItems":2,"items":{"$ref":"#/$defs/a"},"$defs":{"a":{"enum":[1]}}}`))
	f.Fuzz(func(t *testing.T, source string, schema []byte) {
		if rawjson.Check(schema) == nil {
			if example := Example(schema); rawjson.CheckSyntax(example) != nil {
				t.Errorf("for %s it makes up %s", schema, example)
			}
		}
		pattern, err := regexp.Compile(source)
		if err != nil {
			return
		}
		text := (&shape{pattern: pattern}).text()
		isOurs := text == madeUpURL || text == formats["email"]
		namesAHost := strings.Contains(text, "://") || strings.Contains(text, "@")
		fits := text == madeUpWord || pattern.MatchString(text)
		if !fits || (namesAHost && !isOurs) {
			t.Errorf("for %q it makes up %q", source, text)
		}
	})
}
