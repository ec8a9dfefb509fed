package contracttest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
)

// LeavesUnchanged is the law for a read-only built-in: no call, failed or not, changes
// a name, a mode, a time or a byte under dir. The tool really runs, unconfined, so give
// it a temporary folder. With nil args it draws [ArgumentsUnder] dir. Those come from the schema and the
// folder alone, so give the schema an enum or examples for each word that the handler looks for.
//
// It fails if no call succeeds, since the tool may then never have got as far as its work.
func LeavesUnchanged(tool contract.Tool, dir string, args *rapid.Generator[json.RawMessage]) func(*rapid.T) {
	if args == nil {
		args = ArgumentsUnder(tool.Contract(), dir)
	}
	name := tool.Contract().Name()
	var found error // a write, such as that of a cache, need not happen again when rapid repeats the call
	return law[json.RawMessage]{
		cases: args, examples: 500,
		idle: "every call of " + name + " failed; put the files that it reads under the folder, or give it arguments",
		check: func(call json.RawMessage) (bool, error) {
			if found != nil {
				return true, found
			}
			before, err := snapshot(dir)
			if err != nil {
				return false, err
			}
			ctx, cancel := context.WithTimeout(context.Background(), tool.Contract().Timeout())
			defer cancel()
			_, failure := tool.Run(ctx, call)
			after, err := snapshot(dir)
			paths := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
			changed := slices.DeleteFunc(paths, func(path string) bool { return before[path] == after[path] })
			if len(changed) > 0 {
				found = fmt.Errorf("%s with %s changed %s", name, call, slices.Max(changed)) // a file, before its folder
				return true, found
			}
			return failure == nil, err
		},
	}.property()
}

// snapshot describes each file under dir.
func snapshot(dir string) (map[string]string, error) {
	files := map[string]string{}
	err := filepath.WalkDir(dir+string(filepath.Separator), func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		sum := sha256.New()
		if info.Mode().IsRegular() {
			f, err := os.Open(path)
			if err != nil {
				return err
			}
			defer f.Close()
			if _, err := io.Copy(sum, f); err != nil {
				return err
			}
		}
		target, _ := os.Readlink(path) // empty unless it is a link
		files[path] = fmt.Sprintf("%v %v %q %x", info.Mode(), info.ModTime(), target, sum.Sum(nil))
		return nil
	})
	return files, err
}
