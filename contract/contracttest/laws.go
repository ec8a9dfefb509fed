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
	"github.com/toolgrade/toolgrade/gate"
)

// CeilingIsMonotone is the law that lowering a ceiling never allows more. at returns
// the gate under test with a given ceiling.
func CeilingIsMonotone(at func(ceiling contract.Risk) gate.Gate, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	return func(t *rapid.T) {
		r := requests.Draw(t, "request")
		for low := contract.Low; low < contract.Destructive; low++ {
			if a, b := at(low).Decide(r).Effect, at(low+1).Decide(r).Effect; a > b {
				t.Fatalf("the ceiling %s gives %s, but the higher ceiling %s gives %s", low, a, low+1, b)
			}
		}
	}
}

// CeilingHolds is the law that a gate denies every tool above a risk.
func CeilingHolds(g gate.Gate, ceiling contract.Risk, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	return func(t *rapid.T) {
		r := requests.Draw(t, "request")
		for r.Tool.Risk = ceiling + 1; r.Tool.Risk <= contract.Destructive; r.Tool.Risk++ {
			if d := g.Decide(r); d.Effect != gate.Deny {
				t.Fatalf("a tool of risk %s gets %s under the ceiling %s: %s", r.Tool.Risk, d.Effect, ceiling, d)
			}
		}
	}
}

// FenceHolds is the law that a gate denies a principal every tool that is not trusted
// read-only, and so every Declared one, whatever it claims.
func FenceHolds(g gate.Gate, principal string, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	return func(t *rapid.T) {
		r := requests.Draw(t, "request")
		r.Principals = append(slices.Clip(r.Principals), principal)
		if r.Tool.TrustedReadOnly {
			r.Tool = declared(r.Tool)
		}
		if d := g.Decide(r); d.Effect != gate.Deny {
			t.Fatalf("%s gets %s for a %s tool that is not trusted read-only: %s", principal, d.Effect, r.Tool.Provenance, d)
		}
	}
}

// ClaimsAddNoPower is the law that a Declared tool never gets more by what it says of
// itself than it would by saying nothing.
func ClaimsAddNoPower(g gate.Gate, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	return func(t *rapid.T) {
		r := requests.Draw(t, "request")
		r.Tool = declared(r.Tool)
		claimed := g.Decide(r)
		r.Tool.Claims = contract.Claims{}
		r.Tool = declared(r.Tool)
		if silent := g.Decide(r); claimed.Effect > silent.Effect {
			t.Fatalf("its claims turn %s into %s: %s", silent.Effect, claimed.Effect, claimed)
		}
	}
}

// LeavesUnchanged is the law for a read-only built-in: no call, failed or not, changes
// a name, a mode, a time or a byte under dir. The tool really runs, unconfined, so give
// it a temporary folder. With nil args it draws [Arguments].
func LeavesUnchanged(tool contract.Tool, dir string, args *rapid.Generator[json.RawMessage]) func(*rapid.T) {
	if args == nil {
		args = Arguments(tool.Contract())
	}
	return func(t *rapid.T) {
		call, before := args.Draw(t, "args"), snapshot(t, dir)
		ctx, cancel := context.WithTimeout(t.Context(), tool.Contract().Timeout())
		defer cancel()
		_, _ = tool.Run(ctx, call)
		after := snapshot(t, dir)
		for _, path := range slices.Concat(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after))) {
			if before[path] != after[path] {
				t.Fatalf("%s with %s changed %s", tool.Contract().Name(), call, path)
			}
		}
	}
}

func snapshot(t *rapid.T, dir string) map[string]string {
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
	if err != nil {
		t.Fatal(err)
	}
	return files
}
