// Package rules is the compiled form of a policy.toml: its limits, rules, conditions, labels and
// tests, and the order of precedence among them. Package policy decides with it, and packages
// diff and lint reason about it. Nothing in a [File] changes once [Parse] has returned it.
package rules

import (
	"cmp"
	"slices"

	"github.com/toolgrade/toolgrade/gate"
)

// A File is one compiled policy.toml. It never changes.
type File struct {
	Name       string
	Root       string // the workspace, for within()
	Limits     Limits
	Principals Index[*Limits] // under the names and patterns in Declared
	Declared   []string
	Fallback   *Ruling // the default
	planDenies *Ruling // the default, if it is deny, for a call that plan mode holds
	Rules      []*Rule
	ByTool     Index[*Rule]
	Labels     LabelTables
	Tests      []Test
}

// Limits are a ceiling and a fence, with their refusal of each cell.
type Limits struct {
	gate.Limits
	refusals [cellCount]*Ruling
}

// Declares reports whether a [principals.NAME] table of f matches the principal.
func (f *File) Declares(principal string) (found bool) {
	f.Principals.Visit(principal, func(*Limits) { found = true })
	return found && principal != ""
}

// Refusal returns how the limits of the file, and of each table that matches the
// principal, refuse a call in the cell. It is nil if none does.
func (f *File) Refusal(principal string, c Cell) (refusal *Ruling) {
	if principal != "" {
		f.Principals.Visit(principal, func(own *Limits) { refusal = cmp.Or(refusal, own.refusals[c]) })
	}
	return cmp.Or(refusal, f.Limits.refusals[c])
}

// A FileSet is the files that are in force together.
type FileSet struct {
	Files      []*File
	Operator   *File // also in Files; nil if there is none
	Superseded *File // also in Files: the workspace's as it was at the start, if it has been edited
}

// Knows reports whether f may decide for a principal. The operator's file and the
// workspace's share their principals, since one that a file does not declare gets
// from it only what every caller gets.
func (s *FileSet) Knows(f *File, principal string) bool {
	if f == s.Operator {
		return slices.ContainsFunc(s.Files, func(g *File) bool { return g.Declares(principal) })
	}
	if f.Declares(principal) {
		return true
	}
	return s.Operator != nil && s.Operator.Declares(principal)
}
