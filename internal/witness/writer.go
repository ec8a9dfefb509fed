package witness

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Writer is a server's tool that does not claim to read, in a process that can change nothing and
// send nothing. It is tried only to see where it keeps what it is given.
type Writer struct {
	Contract  contract.ToolContract
	Process   launch.Process
	Vars      *launch.Vars
	Values    *Values  // what the server's reads have returned
	Tolerated []string // the patterns for what those work without

	Call    func(ctx context.Context, args json.RawMessage) (contract.Result, error)
	Refused func() []confine.Attempt // since it was last asked
}

// An Effect is what a writer's calls showed.
type Effect struct {
	// Outside is set if it failed for want of a write or a connection. One that works without
	// those, or fails before them, may keep its state in memory.
	Outside bool
	// Worked is set if it reported a success, and so may yet attempt to save something.
	Worked   bool
	TimedOut bool
	Data     []confine.Attempt // on files that may be the server's data
}

// ShowsNothing reports whether the writer was not tried, or failed before it had attempted anything.
func (e Effect) ShowsNothing() bool { return !e.Outside && !e.Worked && len(e.Data) == 0 }

// maxWriterCalls bounds the calls of a writer that goes on failing with no attempt, which takes no time.
const maxWriterCalls = 10

// choosesContext matches the name of a tool that sets what later calls are about. Such a one
// often checks its argument with the service, and then keeps it in memory.
var choosesContext = lazy.Regexp(`(^|_)(use|select|switch|connect|disconnect|log_?in|log_?out|authenticate|` +
	`set_(current|active|default|working))(_|$)`)

// creates matches the name of a tool that may have nothing to do, and succeed, if what it is given exists.
var creates = lazy.Regexp(`(^|_)(create|make|mkdir|ensure)(_|$)`)

// Try calls a writer with made-up values until one call shows something.
func (w Writer) Try(ctx context.Context) Effect {
	for _, args := range w.inputs() {
		if e := w.try(ctx, args); !e.ShowsNothing() || e.TimedOut {
			e.Outside = e.Outside && !choosesContext.MatchString(snakeCase(w.Contract.LocalName()))
			return e
		}
	}
	return Effect{}
}

// inputs returns a few, the likeliest to get far first.
func (w Writer) inputs() (inputs []json.RawMessage) {
	schema, samples := parse(w.Contract.Spec().Input), workspaceSamples(w.Vars)
	bases := schema.bases(samples)
	borrowed := w.Values.borrow(schema, bases[0])
	written := slices.Concat(borrowed[:min(len(borrowed), 1)], bases[:1])
	if creates.MatchString(snakeCase(w.Contract.LocalName())) {
		written = slices.Insert(written, 0, schema.value(samples.absent, samples.word))
	}
	full, _ := rawjson.Split(written[0]) // for an update, which may want something to change
	for _, f := range schema.fields {
		if !f.required {
			full.Set(f.name, f.value(samples.file, samples.word))
		}
	}
	described := w.Values.described(schema, w.Contract, samples)
	var unfit []json.RawMessage // a server may be more lenient than its schema
	isTaken := map[string]bool{}
	for _, input := range slices.Concat(written, []json.RawMessage{full.JSON()}, described, bases[1:]) {
		switch args, err := w.Vars.JSON(input); {
		case err != nil || isTaken[string(input)]:
		case w.Contract.ValidateInput(args) == nil:
			inputs = append(inputs, args)
		default:
			unfit = append(unfit, args)
		}
		isTaken[string(input)] = true
	}
	inputs = append(inputs, unfit...)
	return inputs[:min(len(inputs), maxWriterCalls)]
}

// declines matches an answer by which a writer says, with no word of a failure, that it has done nothing.
var declines = lazy.Regexp(`(?i)\b(denied|invalid|not found|no such)\b|"(ok|success)": ?false`)

func (w Writer) try(ctx context.Context, args json.RawMessage) Effect {
	result, attempts, err := w.call(ctx, args)
	said := result.Text
	if err != nil {
		said += err.Error()
	}
	e := Effect{
		Worked:   err == nil && !soundsFailed(said) && !declines.MatchString(text.Clip(said, beginning)),
		TimedOut: errors.Is(err, context.DeadlineExceeded),
		Outside:  WroteDatabase(result, err),
	}
	for _, a := range attempts {
		// What the reads work without is not why a writer failed, unless its failure says so.
		isBlamed := !e.Worked && isOnAFile(a) && strings.Contains(said, a.Target)
		if w.isIncidental(a) && !isBlamed && !w.isOnItsService(a) {
			continue
		}
		switch {
		case onTheNetwork(a):
			e.Outside = e.Outside || !e.Worked
		case !isOnAFile(a):
		case !NamesALogOrLock(a.Target):
			e.Outside = e.Outside || !e.Worked
			e.Data = append(e.Data, a)
		case !e.Worked && !w.isIncidental(a): // a lock lies beside the data, but does not show how that is kept
			e.Data = append(e.Data, a)
		}
	}
	e.Data = slices.DeleteFunc(e.Data, func(a confine.Attempt) bool { return wasToldOf(args, a.Target) })
	return e
}

// wasToldOf reports whether a path is that of an existing file which an argument names, or of a draft beside it.
// To write there shows nothing of where a server keeps its data, though a read may have listed a secret's name.
func wasToldOf(args json.RawMessage, path string) bool {
	members, _ := rawjson.Split(args)
	return slices.ContainsFunc(members, func(m rawjson.Member) bool {
		name := filepath.Base(rawjson.Unquote(m.Value))
		info, err := os.Lstat(filepath.Join(filepath.Dir(path), name))
		return err == nil && info.Mode().IsRegular() && strings.HasPrefix(filepath.Base(path), name)
	})
}

// isIncidental reports whether the server's reads make an attempt too, or its entry excuses it.
func (w Writer) isIncidental(a confine.Attempt) bool {
	return Tolerates(w.Process.Tolerate, w.Vars, a) || Tolerates(w.Tolerated, w.Vars, a)
}

// DataIn returns those of some attempts, made outside any call, that may be on the server's data.
func (w Writer) DataIn(attempts []confine.Attempt) []confine.Attempt {
	return slices.DeleteFunc(slices.Clone(attempts), func(a confine.Attempt) bool {
		return !isOnAFile(a) || w.isIncidental(a) || NamesALogOrLock(a.Target)
	})
}

// retryWait is how long a call may go on once it has been refused the server's own service.
const retryWait = 50 * time.Millisecond

// call makes one call. It does not wait out a client that tries the service again and again.
func (w Writer) call(ctx context.Context, args json.RawMessage) (contract.Result, []confine.Attempt, error) {
	ctx, cancel := context.WithTimeout(ctx, min(w.Contract.Timeout(), probeTimeout))
	defer cancel()
	var result contract.Result
	answered := make(chan error, 1)
	go func() {
		var err error
		result, err = w.Call(ctx, args)
		answered <- err
	}()
	var attempts []confine.Attempt
	for {
		select {
		case err := <-answered:
			return result, append(attempts, w.Refused()...), err
		case <-time.After(retryWait):
			if slices.ContainsFunc(attempts, w.isOnItsService) {
				cancel()
			}
			attempts = append(attempts, w.Refused()...)
		}
	}
}

// isOnItsService reports whether an attempt is on a host that the server's egress lists.
func (w Writer) isOnItsService(a confine.Attempt) bool {
	isListed := func(entry allow.Entry) bool { return toleratesHost(entry.Host, a) }
	return slices.ContainsFunc(w.Process.Egress, isListed)
}
