package clients_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// The same bytes are tried as a client's config, which means what it does to a reader that takes the
// last of two keys, and as setup's record, which says the same once it is saved again.
func FuzzFiles(f *testing.F) {
	p, err := workspace.Locate(f.TempDir(), f.TempDir())
	testenv.OK(f, err)
	path := p.State.Setup(p.Main)
	testenv.OK(f, os.MkdirAll(filepath.Dir(path), 0o700))
	f.Add([]byte(`{"version":2,"content":{"policy":"a","hide":["b"],"clients":{"claude":{"fs":"fs"}}}}`))
	f.Add([]byte(`{"version":1,"a":{"b":1,"\u0062":["\ud83d"]}}`))
	f.Add([]byte("{/* a */\"b\":[1,],}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := clients.ParseFile("mcp.json", data); err != nil {
			testenv.Says(t, err, "mcp.json")
		} else if json.Valid(data) {
			want, _ := rawjson.Decode(data)
			if got, _ := rawjson.Decode(file.Object().JSON()); !reflect.DeepEqual(got, want) {
				t.Errorf("%q is read as %q", data, file.Object().JSON())
			}
		}

		testenv.OK(t, os.WriteFile(path, data, 0o600))
		first, _, err := clients.LoadRecord(p)
		if err != nil {
			testenv.Says(t, err, path)
			return
		}
		testenv.OK(t, first.Save(p))
		if second, _, err := clients.LoadRecord(p); err != nil || !second.Exists() || !second.Equal(first) {
			t.Errorf("%+v became %+v: %v", first, second, err)
		}
	})
}
