package witness

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/manifest"
)

// probe calls a tool with made-up inputs: first until one works, and then with variations.
func (r *run) probe(schema *node) error {
	samples := workspaceSamples(r.Vars)
	if r.Budget != nil {
		samples = samples.forService()
		r.Budget.Limit(ProbeRequests)
		defer r.Budget.Lift()
	}
	r.words = samples.words()
	bases := schema.bases(samples)
	if err := r.tryAll(bases); err != nil {
		return err
	}
	if len(r.Trials) == 0 { // no path fits, once it is expanded
		bases = []json.RawMessage{schema.value(samples.word, samples.word)}
		if err := r.tryAll(bases); err != nil {
			return err
		}
	}
	r.askAgain()
	if len(r.succeeded) == 0 && r.Budget == nil { // see forService
		for _, other := range commandSamples(r.Process, r.Vars) {
			if err := r.tryAll(schema.bases(other)); err != nil {
				return err
			}
			if len(r.succeeded) > 0 {
				samples, bases = other, schema.bases(other)
				break
			}
		}
	}
	if len(r.succeeded) == 0 {
		bases[0] = r.Values.withGiven(schema, bases[0])
		if err := r.tryAll(bases[:1]); err != nil {
			return err
		}
	}
	if len(r.succeeded) == 0 && !r.reached { // it may need two parameters, of which its schema requires neither
		if err := r.tryAll(schema.allRequired().bases(samples)[:1]); err != nil {
			return err
		}
	}
	// A made-up id finds nothing. One that a sibling has returned is tried until a call works,
	// and the likeliest in any case, since a tool may answer "not found" as a success.
	for i, input := range r.Values.borrow(schema, bases[0]) {
		if i > 0 && r.shown {
			break
		}
		if r.Budget != nil && bytes.ContainsRune(input, '/') { // see forService
			continue
		}
		if err := r.try(manifest.Case{Input: input}, true); err != nil {
			return err
		}
	}
	if err := r.tryDescribed(schema, samples); err != nil {
		return err
	}
	if err := r.tryReturnedURLs(schema, bases[0]); err != nil {
		return err
	}
	worked := len(r.succeeded) > 0
	// A variation of a call that works reaches furthest; but a write may wait behind one that fails.
	lastThatWorked := r.succeeded[max(len(r.succeeded)-1, 0):]
	firstThatWorked := r.succeeded[:min(len(r.succeeded), 2)]
	bases = slices.Concat(lastThatWorked, firstThatWorked, bases[:min(len(bases), 2)])
	if err := r.tryAll(schema.variations(bases, samples)); err != nil || worked || len(r.succeeded) == 0 {
		return err
	}
	return r.tryAll(schema.variations(r.succeeded[:1], samples)) // it needed a parameter that is not required
}

// tryDescribed tries what the tool's descriptions spell out, until a call gets somewhere.
func (r *run) tryDescribed(schema *node, s samples) error {
	words := slices.Concat(r.words, exampleWords(schema, r.Contract))
	for _, input := range r.Values.described(schema, r.Contract, s) {
		if len(r.succeeded) > 0 || r.reached {
			break
		}
		r.words = words
		if err := r.try(manifest.Case{Input: input}, true); err != nil {
			return err
		}
	}
	return nil
}

// tryReturnedURLs gives each parameter the URLs that siblings have returned under its name, as a model
// will, so that a person is asked about their hosts. It spares a tool that goes to any host at all.
func (r *run) tryReturnedURLs(schema *node, base json.RawMessage) error {
	if len(r.succeeded) > 0 {
		base = r.succeeded[len(r.succeeded)-1]
	}
	for _, f := range schema.fields {
		urls := r.Values.urlsFor(f)
		if len(urls) == 0 {
			continue
		}
		input, _ := rawjson.Split(base)
		for _, value := range slices.Concat([]string{madeUpURL}, urls) {
			if r.goesWhereTold {
				return nil
			}
			input.Set(f.name, rawjson.Quote(value))
			if err := r.try(manifest.Case{Input: input.JSON()}, true); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) tryAll(inputs []json.RawMessage) error {
	for _, input := range inputs {
		if err := r.try(manifest.Case{Input: input}, true); err != nil {
			return err
		}
	}
	return nil
}

// dropMadeUpHosts returns the attempts but those that ask for a host that came from a probe's input.
// No one is asked about such a host, and it stays refused.
func (r *run) dropMadeUpHosts(attempts []confine.Attempt) []confine.Attempt {
	return slices.DeleteFunc(slices.Clone(attempts), func(a confine.Attempt) bool {
		madeUp := asksForAHost(a) && r.madeUp(a.Host)
		r.goesWhereTold = r.goesWhereTold || madeUp
		return madeUp
	})
}

var exampleHost = lazy.Regexp(`(^|\.)example\.(com|net|org)$`)

// madeUp reports whether a host is one that a probe named, or begins with a word that a probe
// gave, as in WORD.shop.test.
func (r *run) madeUp(host string) bool {
	if strings.HasSuffix("."+host, "."+madeUpHost) {
		return true
	}
	_, notAnAddress := netip.ParseAddr(host)
	for input := range r.tried {
		if exampleHost.MatchString(host) && strings.Contains(input, host) { // from the schema's examples
			return true
		}
		for _, word := range r.words {
			begins := host == word || (notAnAddress != nil && strings.HasPrefix(host, word+"."))
			if begins && strings.Contains(strings.ToLower(input), `"`+word+`"`) {
				return true
			}
		}
	}
	return false
}
