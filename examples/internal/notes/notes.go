// Package notes has the tools that the framework examples share, and notes which
// of their calls overlap.
package notes

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
)

// Turn is the calls that the scripted models make.
var Turn = []string{"read", "read", "read", "write", "read", "publish"}

// A Pad is a note that is slow to read and to write.
type Pad struct {
	mu                          sync.Mutex
	version, reads, writes      int
	readsOverlap, writeOverlaps bool
}

// Tools returns the built-ins "read", "write" and "publish".
func (p *Pad) Tools() []contract.Tool {
	reading := contract.Claims{ReadOnly: contract.Yes, SpeculationSafe: true}
	asking := contract.Claims{RequiresApproval: true}
	return []contract.Tool{
		contract.Must(contract.Func("read", contract.Spec{Description: "Read the note.", Claims: reading},
			func(context.Context, struct{}) (string, error) { return p.use(&p.reads, 0), nil })),
		contract.Must(contract.Func("write", contract.Spec{Description: "Revise the note."},
			func(context.Context, struct{}) (string, error) { return p.use(&p.writes, 1), nil })),
		contract.Must(contract.Func("publish", contract.Spec{Description: "Publish the note.", Claims: asking},
			func(context.Context, struct{}) (string, error) { return "published", nil })),
	}
}

// Dispatcher governs [Pad.Tools]. It refuses "publish": there is no one to approve it.
func (p *Pad) Dispatcher() *dispatch.Dispatcher {
	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: p.Tools()})
	if err != nil {
		panic(err) // the names are distinct
	}
	return d
}

func (p *Pad) use(running *int, revisions int) string {
	p.mu.Lock()
	*running++
	p.readsOverlap = p.readsOverlap || p.reads > 1
	if p.writes > 0 && p.reads+p.writes > 1 {
		p.writeOverlaps = true
	}
	p.mu.Unlock()
	time.Sleep(100 * time.Millisecond)
	p.mu.Lock()
	defer p.mu.Unlock()
	*running--
	p.version += revisions
	return fmt.Sprint("v", p.version)
}

func (p *Pad) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return fmt.Sprintf("reads overlap: %t; the write overlaps: %t", p.readsOverlap, p.writeOverlaps)
}
