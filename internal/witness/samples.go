package witness

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// samples are strings to try, as JSON.
type samples struct{ file, folder, absent, word []byte }

// samplesIn returns samples from the folder dir, which an input spells as written.
// fallback names the file, if the folder has none.
func samplesIn(written, dir, fallback string) samples {
	folder := strings.TrimSuffix(written, "/") // and not path.Clean, which would cut ${workspace}/.. short
	at := func(name string) []byte { return rawjson.Quote(folder + "/" + name) }
	return samples{
		file:   at(cmp.Or(smallFile(dir), fallback)),
		folder: rawjson.Quote(cmp.Or(folder, "/")),
		absent: at("toolgrade-probe.txt"),
		word:   rawjson.Quote(madeUpWord),
	}
}

// words returns, in lower case, the made-up strings that a tool could take for a host or a part of one.
func (s samples) words() []string {
	file, absent := rawjson.Unquote(s.file), rawjson.Unquote(s.absent)
	return []string{madeUpWord, madeUpID, madeUpName, formats["ipv4"], formats["ipv6"], strings.ToLower(file), absent}
}

func workspaceSamples(vars *launch.Vars) samples {
	return samplesIn("${workspace}", vars.Workspace, ".toolgrade/policy.toml")
}

// smallFile picks a small file near the top of a folder, a README for preference, or "".
// It passes over hidden files, where secrets are kept.
func smallFile(dir string) (file string) {
	seen := 0
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		seen++
		if err != nil || seen > 2000 {
			return fs.SkipAll
		}
		skip := name != "." && (strings.HasPrefix(d.Name(), ".") || d.Name() == "node_modules" || launch.Refers(name))
		if info, err := d.Info(); !skip && err == nil && info.Mode().IsRegular() && info.Size() > 0 && info.Size() < 1<<20 {
			isHigher := strings.Count(name, "/") < strings.Count(file, "/")
			if file == "" || isHigher || strings.HasPrefix(strings.ToUpper(name), "README") {
				file = name
			}
		} else if d.IsDir() && (skip || strings.Count(name, "/") > 2) {
			return fs.SkipDir
		}
		return nil
	})
	return file
}

const maxFolders = 4

// commandSamples returns samples from each folder that a command's arguments name, since
// a server that is pointed at a folder often serves no other. Hidden ones are passed over.
func commandSamples(spec launch.Process, vars *launch.Vars) (found []samples) {
	for _, word := range spec.Command[min(1, len(spec.Command)):] {
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		if word == "" {
			continue
		}
		written := absolute(absolute("${workspace}", spec.Cwd, vars), word, vars)
		dir, err := vars.Expand(written)
		info, missing := os.Stat(dir)
		isHidden := slices.ContainsFunc(strings.Split(filepath.ToSlash(word), "/"), func(name string) bool {
			return strings.HasPrefix(name, ".") && name != "." && name != ".."
		})
		if err == nil && missing == nil && info.IsDir() && !isHidden && len(found) < maxFolders {
			found = append(found, samplesIn(written, dir, ""))
		}
	}
	return found
}

// absolute spells a path so that it expands to an absolute one. Its variables stay unexpanded, as in every input.
func absolute(from, written string, vars *launch.Vars) string {
	if rest, ok := strings.CutPrefix(written+"/", "~/"); ok {
		return "${HOME}/" + rest
	}
	expanded, _ := vars.Expand(written) // the caller sees an error when it expands the result
	if filepath.IsAbs(expanded) {
		return written
	}
	return strings.TrimSuffix(from, "/") + "/" + written
}
