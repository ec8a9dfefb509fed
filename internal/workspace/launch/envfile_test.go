package launch_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// Each wanted value is what Node's dotenv gives.
func TestAnEnvFileIsReadAsDotenvReadsIt(t *testing.T) {
	for line, want := range map[string]string{
		"K= # fill this in":   "",
		"K=#fill":             "",
		"K=abc#note":          "abc",
		"K=`it's \"so\" # a`": `it's "so" # a`,
		"K: value":            "value",
		"export K = a b  # c": "a b",
		"K='a#b' # c":         "a#b",
		`K='a\nb'`:            `a\nb`,
		`K="a\nb"`:            "a\nb",
		`K="C:\\data\"`:       `C:\\data\`,
		`K="{\"a\": 1}"`:      `{\"a\": 1}`,
		`K="a" b`:             `"a" b`,
		`K="open`:             `"open`,
		"K=\"a\r\nX=b\"":      "a\nX=b",
		"K=old\rK=new":        "new",
		"K=a=b:c":             "a=b:c",
	} {
		dir := testenv.Folder(t, map[string]string{".env": "# A=1\nnot a setting\n" + line + "\nnext.one=1"})
		got, err := launch.ReadEnvFile(dir, ".env")
		testenv.OK(t, err)
		if diff := cmp.Diff(map[string]string{"K": want, "next.one": "1"}, got); diff != "" {
			t.Errorf("%s:\n%s", line, diff)
		}
	}
}
