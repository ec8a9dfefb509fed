package uv_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/uv"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// An installation's origin covers each file that could choose its index, or else is refused with that file's name.
func FuzzFiles(f *testing.F) {
	f.Setenv("HOME", f.TempDir())
	dir := f.TempDir()
	f.Add("[tool.uv]\nindex-url = 'https://a.test'\npip.index-url = 'https://b.test'", "print(1)")
	f.Add("[[index]]\nurl = 'https://a.test'", "# /// script\r\n# dependencies = ['a']\r\n# ///\r\n")
	f.Fuzz(func(t *testing.T, settings, script string) {
		for name, text := range map[string]string{"pyproject.toml": settings, "uv.toml": settings, "a.py": script} {
			testenv.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		c, err := uv.Parse(strings.Fields("uv run a.py"))
		testenv.OK(t, err)
		plan := c.Plan(new(gather.Set), []string{"a.py"}, dir, dir)
		if (plan.Script == "") == (plan.Project == "") || !strings.Contains(script, plan.Metadata) {
			t.Errorf("the plan is %+v", plan)
		}
		origin, err := plan.Origin(func(...string) string { return "" })
		if err != nil {
			testenv.Says(t, err, dir)
		} else if !strings.Contains(origin, strings.TrimPrefix(settings, "\uFEFF")) || !strings.Contains(origin, plan.Metadata) {
			t.Errorf("the origin is %q", origin)
		}
	})
}

// The decoder recurses, so that a deep enough file would end the process.
func TestSettingsThatNestTooDeepAreRefused(t *testing.T) {
	dir := testenv.Folder(t, map[string]string{"uv.toml": "a = " + strings.Repeat("[", 100)})
	c, err := uv.Parse(strings.Fields("uv run a.py"))
	testenv.OK(t, err)
	_, err = c.Plan(new(gather.Set), []string{"a.py"}, dir, dir).Origin(func(...string) string { return "" })
	testenv.Says(t, err, "uv.toml", "nested deeper")
}
