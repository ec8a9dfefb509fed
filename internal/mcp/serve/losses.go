package serve

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// noteLosses logs each new reason for which tools are not offered. Call it after a listing.
func (s *Server) noteLosses(ctx context.Context) {
	s.mu.Lock()
	before := s.losses
	s.mu.Unlock()
	now := map[contract.Problem]bool{}
	for _, loss := range s.Upstreams.Losses() {
		inView, known := before[loss]
		if !known {
			inView = s.inView(ctx, loss)
		}
		now[loss] = inView
	}
	if ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	before, s.losses = s.losses, now
	s.mu.Unlock()
	for _, loss := range s.currentLosses() {
		if !before[loss] {
			s.logger.Warn(loss.String())
		}
	}
}

// inView is false for the loss of a tool that the profile or the policy hides anyway,
// whose name clients should not learn.
func (s *Server) inView(ctx context.Context, loss contract.Problem) bool {
	if loss.Tool == "" {
		return true
	}
	_, err := s.Dispatcher.Preview(ctx, dispatch.Call{Name: loss.Tool})
	return err != nil
}

func (s *Server) currentLosses() (losses []contract.Problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for loss, inView := range s.losses {
		if inView {
			losses = append(losses, loss)
		}
	}
	slices.SortFunc(losses, func(a, b contract.Problem) int { return strings.Compare(a.String(), b.String()) })
	return losses
}

// forModel returns a loss as a client is told it. The whole of its next step is for stderr, which a person reads.
func forModel(loss contract.Problem) string {
	loss.Hint = hint.Model.Choose(hint.Step{Host: "a person has to mend that", Terminal: loss.Hint})
	return loss.String()
}

// warning returns the params of a log notification of this proxy's own.
func warning(message string) rawjson.Object {
	return rawjson.Object{}.
		With("level", rawjson.Quote("warning")).
		With("logger", rawjson.Quote("toolgrade")).
		With("data", rawjson.Quote(message))
}

// tellLosses sends a log notification for each loss that is new to the client.
func (x *exchange) tellLosses() {
	losses := x.server.currentLosses()
	x.mu.Lock()
	before := x.told
	x.told = map[contract.Problem]bool{}
	for _, loss := range losses {
		x.told[loss] = true
	}
	x.mu.Unlock()
	for _, loss := range losses {
		if !before[loss] || x.modern() { // whose requests each stand alone
			x.tell("notifications/message", warning(forModel(loss)).JSON())
		}
	}
}

// tellListeners is tellLosses for each client that can be told outside a request.
func (s *Server) tellListeners() {
	s.mu.Lock()
	listeners := slices.Collect(maps.Keys(s.listeners))
	s.mu.Unlock()
	for _, l := range listeners {
		if l.subscription == nil {
			l.exchange().tellLosses()
		}
	}
}

// reportDenied says which tools of the last listing the policy has since taken away, and why.
func (s *Server) reportDenied(ctx context.Context, before, now []contract.ToolContract) {
	offered := map[string]bool{}
	for _, c := range now {
		offered[c.Name()] = true
	}
	// A denial by name needs no time. One by a tool's definition needs its server, which
	// gets as long as it does for a listing, and is not waited for if it has stopped.
	patient, cancel := context.WithTimeout(ctx, limit.ListingWait)
	defer cancel()
	atOnce, expire := context.WithCancel(ctx)
	expire()
	stopped := map[string]bool{}
	for _, server := range s.Upstreams.Upstreams() {
		stopped[server.Name()] = len(server.Sessions()) == 0
	}

	byReason := map[string][]string{}
	for _, c := range before {
		if offered[c.Name()] || s.lossOf(c.Name()) != "" {
			continue
		}
		wait := patient
		if server, _ := toolname.Split(c.Name()); stopped[server] {
			wait = atOnce
		}
		q, err := s.Dispatcher.Preview(wait, dispatch.Call{Name: c.Name()})
		if err == nil && q.Decision.Effect == gate.Deny {
			byReason[q.Decision.String()] = append(byReason[q.Decision.String()], c.Name())
		}
	}
	for reason, names := range byReason {
		message := fmt.Sprintf("no longer offered: %s, because %s", text.Clip(strings.Join(names, ", "), 400), reason)
		s.logger.Warn(message)
		s.broadcast("notifications/message", warning(message))
	}
}

// lossOf returns the text of the loss that is about a tool, or "".
func (s *Server) lossOf(tool string) string {
	for _, loss := range s.currentLosses() {
		if isAbout(loss, tool) {
			return forModel(loss)
		}
	}
	return ""
}

// isAbout reports whether a loss is of a tool. A manifest that can't be read gives no
// name, so it is taken to be for the tool after which its file is named.
func isAbout(loss contract.Problem, tool string) bool {
	if loss.Tool != "" {
		return loss.Tool == tool
	}
	file, _, _ := strings.Cut(filepath.Base(loss.Source), ":") // a line may follow
	return file == tool+".toml"
}
