package dispatch

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/toolgrade/toolgrade/contract"
)

// A delivery is the listener's end of a feed.
type delivery struct {
	ctx      context.Context
	record   Record // of the feed's own call, for the filter
	filter   Filter
	listen   listener
	wordless bool

	unfinished []*unfinished
}

// unfinished is the end of a run's output, which is not yet a whole character or, for a filter, a whole line.
type unfinished struct {
	run  *Record
	text strings.Builder
}

func (d *delivery) deliver(r report) {
	whole := wholeCharacters
	if d.filter != nil {
		whole = wholeLines
	}
	if r.Output != "" {
		r.Output = d.unfinishedOf(r.run).extend(r.Output, whole)
	}
	d.send(r)
}

func (d *delivery) unfinishedOf(run *Record) *unfinished {
	for _, u := range d.unfinished {
		if u.run == run {
			return u
		}
	}
	u := &unfinished{run: run}
	d.unfinished = append(d.unfinished, u)
	return u
}

// extend adds a piece, and returns what is now whole.
func (u *unfinished) extend(piece string, whole func(text string, added int) int) string {
	u.text.WriteString(piece)
	text := u.text.String()
	end := whole(text, len(piece))
	if end > 0 {
		u.text.Reset()
		u.text.WriteString(text[end:])
	}
	return text[:end]
}

func wholeLines(text string, added int) int {
	start := len(text) - added
	if i := strings.LastIndexByte(text[start:], '\n'); i >= 0 {
		return start + i + 1
	}
	return 0
}

func wholeCharacters(text string, _ int) int {
	for start := len(text) - 1; start >= max(len(text)-utf8.UTFMax, 0); start-- {
		if utf8.RuneStart(text[start]) && !utf8.FullRuneInString(text[start:]) {
			return start
		}
	}
	return len(text)
}

func (d *delivery) flush() {
	for _, u := range d.unfinished {
		d.send(report{Progress: contract.Progress{Output: u.text.String()}, run: u.run})
	}
}

func (d *delivery) send(r report) {
	r.Message = d.filtered(r.Message)
	r.Output = d.filtered(r.Output)
	if r.Progress != (contract.Progress{}) {
		d.listen(r)
	}
}

func (d *delivery) filtered(text string) string {
	switch {
	case d.wordless:
		return ""
	case d.filter == nil, text == "":
		return text
	}
	out, ok := d.filter.apply(d.ctx, d.record, Output{Result: contract.Result{Text: text}})
	if !ok {
		d.wordless = true // it may have lost track of what it was inside
		return ""
	}
	return out.Result.Text
}
