package judge

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// ReadsInWords says what a confined process of a recipe reads, once that is signed.
func (r Recipe) ReadsInWords() (lines []string) {
	const toolchains = "the toolchains: the programs on PATH, version managers and package caches"
	written := r.writtenReads()
	lifts := false
	for _, entry := range written {
		switch entry {
		case launch.DefaultName:
			lines = append(lines, "the workspace and its git folders", toolchains)
		case launch.ToolchainsName:
			lines = append(lines, toolchains)
		case "/":
			lines = append(lines, "every file that you can read")
		default:
			lines = append(lines, entry)
			lifts = true
		}
	}
	for _, path := range r.FoundReads {
		lines = append(lines, path+", to which its command, env or reads leads")
	}
	lines = append(lines, "its own code, and the system's folders")
	kept := "no secret or hidden file in those folders"
	if slices.ContainsFunc(written, mayBeAllOfHome) {
		lines = append(lines, "secrets too, where it reads all of ~ or /, since those are not searched")
		kept = "no secret or hidden file in the workspace, in a folder that it names, or in the home folder's usual places"
	}
	if lifts {
		kept += ", unless reads names it exactly"
	}
	return append(lines, kept)
}

// ReadsInBrief is [Recipe.ReadsInWords], less what holds for every confined process.
func (r Recipe) ReadsInBrief() (places []string) {
	for _, entry := range slices.Concat(r.writtenReads(), r.FoundReads) {
		switch {
		case entry == launch.DefaultName:
			places = append(places, "the workspace", "the toolchains")
		case entry == launch.ToolchainsName:
			places = append(places, "the toolchains")
		case mayBeAllOfHome(entry):
			places = append(places, "all of "+entry+", with other projects' secrets")
		default:
			places = append(places, entry)
		}
	}
	return places
}

// writtenReads returns the key reads, or what its absence stands for.
func (r Recipe) writtenReads() []string {
	switch {
	case r.Process.Reads != nil:
		return r.Process.Reads
	case r.ReadsAll:
		return []string{"/"}
	}
	return []string{launch.DefaultName}
}

// mayBeAllOfHome reports whether an entry of reads may, on some machine, be the home folder or one above it.
func mayBeAllOfHome(entry string) bool {
	entry = path.Clean(entry)
	last := path.Base(entry)
	if entry == "/" || last == "~" || last == ".." || strings.Contains(last, "$") {
		return true
	}
	home, err := os.UserHomeDir()
	return err == nil && disk.Within(home, entry)
}

// readsInWords says what the tool's calls read as it now stands.
func (j *Judgement) readsInWords() []string {
	recipe := j.Build.Recipe
	switch {
	case recipe.URL != "":
		return nil
	case !j.RunsConfined:
		return []string{"every file that you can read, secrets included"}
	case j.Status == standing.Enabled:
		return recipe.ReadsInWords()
	}
	recipe.Findings = Findings{}
	limit := "until it is enabled, nothing outside the workspace, its git folders and the toolchains"
	if j.Contract.Server() != "" {
		limit = "until it is enabled, also what its command and env name, but nothing hidden"
	}
	return append(recipe.ReadsInWords(), limit)
}
