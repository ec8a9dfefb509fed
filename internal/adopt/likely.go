package adopt

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// LikelyReads returns the server's own names for the tools that an approver may want to claim as reads:
// those whose words say so, of a server that marks none of its tools as one. A tool that says otherwise
// is never among them, nor one that the entry has a claim or a case for.
func LikelyReads(entry workspace.Server, tools []contract.ToolContract) (names []string) {
	for _, c := range tools {
		claims, name := c.Claims(), c.LocalName()
		hasCase := slices.ContainsFunc(entry.Witness, func(w workspace.Case) bool { return w.Tool == name })
		switch {
		case entry.Claims(c):
		case claims.ReadOnly == contract.Yes:
			return nil
		case claims.ReadOnly != contract.Absent || claims.Destructive == contract.Yes || hasCase:
		case outputParameter.Match(c.Spec().Input): // it writes there only once a call succeeds, which a probe may miss
		case entry.Offers(name) && soundsLikeARead(name, c.Spec().Description):
			names = append(names, name)
		}
	}
	return names
}

var (
	readVerbs = strings.Fields(`get search read find fetch describe show lookup retrieve inspect browse grep
		extract calculate compare estimate analyze validate geocode`)
	readNouns = strings.Fields(`list view count info details status`)
	// writeVerbs are hardly ever nouns, so they count wherever they stand.
	writeVerbs = strings.Fields(`create delete remove add write send insert drop destroy clear reset replace rename
		move edit modify save upload download submit execute exec install cancel approve pop consume claim take
		dequeue generate next`)
	// mixedWords are a verb before a read's, as in update_list, and a noun after it, as in get_update.
	mixedWords = strings.Fields(`update set put post patch run start stop push pull merge close open mark apply
		refresh sync index import export copy reply comment change switch select use toggle click record store`)

	outputParameter = lazy.Regexp(
		`(?i)"(out|output|save|download)[_-]?(dir|directory|folder|path|file|filename|to)"\s*:`)

	nameWords = lazy.Regexp(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)
)

// soundsLikeARead reports whether a tool's name has a verb that reads, and none that may write. For a name
// with neither, such as "directions", the first word of its description counts.
func soundsLikeARead(name, description string) bool {
	words := nameWords.FindAllString(name, -1)
	verb := "" // the read's, since the last "and"
	for i, word := range words {
		word = strings.ToLower(word)
		endsAfterANoun := i == len(words)-1 && slices.Contains(readNouns, verb) // as in list_update
		switch {
		case slices.Contains(writeVerbs, word):
			return false
		case slices.Contains(mixedWords, word) && (verb == "" || endsAfterANoun):
			return false
		case verb == "" && (slices.Contains(readVerbs, word) || slices.Contains(readNouns, word)):
			verb = word
		case word == "and" || word == "or" || word == "then":
			verb = ""
			description = "" // it says what comes first
		}
	}
	first := strings.TrimSuffix(strings.ToLower(nameWords.FindString(description)), "s")
	return verb != "" || first == "list" || slices.Contains(readVerbs, first)
}

// likelyReads returns those of [LikelyReads] that are to be tried. A tool that someone has signed or
// revoked keeps the claims that it had then.
func (w *serverWitness) likelyReads(listed []contract.ToolContract) (names []string, err error) {
	if !w.TryLikely {
		return nil, nil
	}
	view, err := w.host.Ledger.View()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(LikelyReads(w.Server.Entry, listed), func(name string) bool {
		history, _ := w.host.History(view, toolname.Join(w.Server.Entry.Name, name))
		return history.Decision != nil
	}), nil
}

// addClaims writes the claim of each likely read that has passed into its server's entry. From there it
// takes the road of any other claim.
func (a *adoption) addClaims(e *engine.Engine, outcomes []Outcome) error {
	var names []string
	for _, o := range outcomes {
		if o.ByName && o.Seen.Verdict == witness.Passed && !o.Unclaimed {
			names = append(names, o.Subject.Contract.LocalName())
		}
	}
	if names == nil {
		return nil
	}
	a.host.Editing.Lock()
	defer a.host.Editing.Unlock()
	if err := e.Places().AddClaims(new(workspace.Edits), a.Server.Entry, names); err != nil {
		return err
	}
	a.Progress(a.Server.Entry.Name + " has no hints, so its read_only now names " + strings.Join(names, ", "))
	return nil
}

// declare returns a listed tool with its entry's claims, and those that it will have if a likely read passes.
func (w *serverWitness) declare(listed contract.ToolContract) contract.ToolContract {
	entry := w.Server.Entry
	entry.ReadOnly = slices.Concat(entry.ReadOnly, w.likely)
	return entry.Declare(listed)
}
