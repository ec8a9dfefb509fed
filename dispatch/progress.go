package dispatch

import (
	"context"
	"sync"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// WithProgress returns a context whose calls, and the calls that those make, report to listen: a server's progress,
// what a script or the shell prints, and a built-in's [contract.ReportProgress]. A script's stderr is not reported.
// The record says whose report it is, and of which attempt; it has no outcome yet.
//
// listen gets one report at a time, and all of a call's before that call returns. It holds up no tool. A run that
// may not count is heard only once it does, at its end. That is an offered call, a script that runs in place, and a
// command of the shell that only reads. read_shell, and a command that may write, are heard as they print.
//
// Output has secrets taken out as its result does. Past the limit on output, a call's reports have only their
// numbers. So do all reports of a dispatcher that has [Config.Filters] and no [Config.ProgressFilter], since a
// filter of whole results may be blind to a piece of one, such as a private key's middle line.
func WithProgress(ctx context.Context, listen func(Record, contract.Progress)) context.Context {
	var mu sync.Mutex
	return context.WithValue(ctx, listenerKey{}, listener(func(r report) {
		mu.Lock()
		defer mu.Unlock()
		listen(*r.run, r.Progress)
	}))
}

type (
	listener    func(report)
	listenerKey struct{}
)

type report struct {
	contract.Progress
	run *Record // one for each attempt of each call
}

// A feed carries one call's reports from its handler to a listener. Those of the calls that the
// handler makes pass through it too, so that they wait for it to count, and meet its filter.
type feed struct {
	listen listener
	own    []*Record     // its attempts
	sent   chan struct{} // closed once all is delivered; nil while the reports are held back

	mu      sync.Mutex
	changed sync.Cond
	queue   []report
	room    int // for the words of its own reports
	closed  bool
}

// messageCost is what a message takes of the limit beside its bytes, which bounds the queue's length.
const messageCost = 64

// openFeed prepares an attempt's reports. The frame answers for them in its context.
func (r *request) openFeed(f *frame) {
	listen, _ := r.ctx.Value(listenerKey{}).(listener)
	if listen == nil {
		return
	}
	run := r.recordSoFar()
	if r.feed == nil {
		r.feed = &feed{listen: listen, room: limit.Output}
		r.feed.changed.L = &r.feed.mu
		mayNotCount := r.speculative || r.stepOf != ""
		if !mayNotCount {
			r.startFeed()
		}
	}
	feed := r.feed
	feed.own = append(feed.own, &run)
	f.report = func(p contract.Progress) { feed.add(report{Progress: feed.withinLimit(p), run: &run}) }
	f.nested = feed.add
}

// recordSoFar has no error, since no filter has seen that.
func (r *request) recordSoFar() Record {
	record := r.record()
	record.Outcome = ""
	record.Err = nil
	return record
}

// startFeed begins to deliver.
func (r *request) startFeed() {
	d := &delivery{ctx: r.ctx, record: r.recordSoFar(), filter: r.config.ProgressFilter, listen: r.feed.listen}
	// A filter of whole results may be blind to a piece: one for a private key looks for its last line.
	d.wordless = d.filter == nil && len(r.config.Filters) > 0
	feed := r.feed
	feed.sent = make(chan struct{})
	go func() {
		defer close(feed.sent)
		defer feed.close()
		defer func() { _ = recover() }() // a listener that panics hears no more, and ends no host
		for reports := feed.take(); reports != nil; reports = feed.take() {
			for _, next := range reports {
				d.deliver(next)
			}
		}
		d.flush()
	}()
}

// endFeed delivers what is left, or drops it. A step's reports are left for its call: see takeFeed.
func (r *request) endFeed() {
	if r.feed == nil {
		return
	}
	r.feed.close()
	switch {
	case r.outcome == "dropped":
		r.feed = nil
		return
	case r.stepOf != "":
		return
	case r.feed.sent == nil:
		for _, run := range r.feed.own { // it ran before it had its final id, or as a step
			attempt := run.Attempts
			*run = r.recordSoFar()
			run.Attempts = attempt
		}
		r.startFeed()
	}
	<-r.feed.sent
}

// takeFeed gives a call of the shell the reports of the first step that has ended it: early, if that stood.
func (r *request) takeFeed(read *request, early *speculation) {
	r.feed = read.feed
	if early != nil && early.feed != nil {
		r.feed = early.feed
	}
}

func (f *feed) withinLimit(p contract.Progress) contract.Progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	p.Output = p.Output[:min(len(p.Output), f.room)]
	f.room -= len(p.Output)
	if cost := len(p.Message) + messageCost; cost > f.room {
		p.Message = ""
	} else if p.Message != "" {
		f.room -= cost
	}
	return p
}

// add queues a report. One with no message joins the report that waits before it, where nothing is lost by that.
func (f *feed) add(next report) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed || next.Progress == (contract.Progress{}) {
		return
	}
	defer f.changed.Signal()
	if len(f.queue) > 0 {
		last := &f.queue[len(f.queue)-1]
		isPlain := last.Message == "" && next.Message == ""
		if last.run == next.run && isPlain && len(last.Output) < maxJoined {
			last.Output += next.Output
			if next.Done != 0 || next.Total != 0 {
				last.Done, last.Total = next.Done, next.Total
			}
			return
		}
	}
	f.queue = append(f.queue, next)
}

// maxJoined keeps the joining of many small pieces from taking quadratic time.
const maxJoined = 4 << 10

// take waits for reports. It returns nil when there will be no more.
func (f *feed) take() []report {
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.queue == nil && !f.closed {
		f.changed.Wait()
	}
	reports := f.queue
	f.queue = nil
	return reports
}

func (f *feed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	f.changed.Signal()
}
