//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A run is one soak.
type run struct {
	workspace
	host   *host
	client *client
	random *rand.Rand // for the goroutine that makes the calls
}

func soak(calls int, seed uint64) error {
	tmp, err := os.MkdirTemp("", "soak-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp)
	r := &run{random: rand.New(rand.NewPCG(seed, seed))}
	if r.workspace, err = newWorkspace(tmp); err != nil {
		return err
	}
	if r.host, err = startHost(r.workspace); err != nil {
		return err
	}
	defer r.host.kill()
	if err := r.stages(calls); err != nil {
		return fmt.Errorf("%w\nthe host last wrote:\n%s", err, r.host.lastWords())
	}
	return nil
}

func (r *run) stages(calls int) (err error) {
	if r.client, err = connect(r.host.in, r.host.out); err != nil {
		return err
	}
	// The client's goroutines may be writing to a host that is stuck.
	context.AfterFunc(r.client.ctx, func() { r.host.in.Close() })

	r.crowd() // so that the host begins with the threads and the tables that a crowd leaves it
	before, err := r.rest()
	if err != nil {
		return err
	}
	began := time.Now()
	faultCount := r.load(calls)
	fmt.Printf("%d calls and %d faults in %v\n", calls, faultCount, time.Since(began).Round(time.Second))
	if err := r.checkUsage(before); err != nil {
		return err
	}
	if err := r.checkAnswers(); err != nil {
		return err
	}
	if err := r.killDuringAWrite(); err != nil {
		return err
	}
	return r.checkAudit()
}

// inFlight is how many calls the client keeps going.
const inFlight = 32

// load makes the calls, with a fault every so often, and returns the number of faults.
func (r *run) load(calls int) (faultCount int) {
	faults := []func(which int){
		func(which int) { r.host.signalServer(which, syscall.SIGKILL) },
		func(which int) { r.host.signalServer(which, syscall.SIGSTOP) },
		func(int) { r.pause() },
		func(int) { r.pressCtrlZ() },
		func(int) { r.crowd() },
	}
	every := min(2000, calls/(2*len(faults)))
	var calling, fault sync.WaitGroup
	places := make(chan struct{}, inFlight)
	for n := 0; n < calls && r.client.ctx.Err() == nil; n++ {
		if n%every == 0 {
			fault.Wait()
			next, which := faults[faultCount%len(faults)], r.random.IntN(1000)
			fault.Go(func() { next(which) })
			faultCount++
		}
		places <- struct{}{}
		sent := r.client.begin(r.nextCall())
		calling.Go(func() {
			r.client.await(sent)
			<-places
		})
	}
	calling.Wait()
	fault.Wait()
	return faultCount
}

// nextCall draws a call. Most are quick reads of a server, as an agent's are.
func (r *run) nextCall() *call {
	c := &call{tool: serverRead, args: arguments{Bytes: r.random.IntN(2000)}}
	switch n := r.random.IntN(1000); {
	case n < 2:
		c.tool = ownWrite
	case n < 12:
		c.tool = scriptWrite
	case n < 52:
		c.tool = serverWrite
	case n < 122:
		c.tool = scriptRead
	}
	if r.random.IntN(50) == 0 {
		c.args.Bytes = r.random.IntN(200_000) // more than a pipe holds
	}
	if r.random.IntN(25) == 0 {
		c.cancelAfter = time.Duration(1 + r.random.Int64N(int64(20*time.Millisecond)))
		c.args.Slow = r.random.IntN(4) == 0
	}
	return c
}

// pause stops the host alone, for longer than a pipe is drained, while its tools go on.
func (r *run) pause() {
	_ = r.host.cmd.Process.Signal(syscall.SIGSTOP) // the client sees the end of a host
	time.Sleep(1200 * time.Millisecond)
	_ = r.host.cmd.Process.Signal(syscall.SIGCONT)
}

// pressCtrlZ stops and continues the host's process group, often enough to meet a start.
func (r *run) pressCtrlZ() {
	for range 200 {
		for _, sig := range []syscall.Signal{syscall.SIGTSTP, syscall.SIGCONT} {
			_ = syscall.Kill(-r.host.cmd.Process.Pid, sig) // the client sees the end of a host
			time.Sleep(time.Millisecond)
		}
	}
}

// crowd makes more slow reads at once than the limits have room for.
func (r *run) crowd() {
	var sent []*call
	for range 150 {
		sent = append(sent, r.client.begin(&call{tool: scriptRead, args: arguments{Bytes: 20_000, Slow: true}}))
	}
	for _, c := range sent {
		r.client.await(c)
	}
}

// eventually tries until there is no error, and otherwise returns the last.
func (r *run) eventually(try func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		err := try()
		if cause := context.Cause(r.client.ctx); cause != nil {
			return cause
		}
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// rest sees every tool work, and returns the host's usage once that has stopped changing.
func (r *run) rest() (last usage, err error) {
	for _, tool := range tools {
		if err := r.eventually(func() error {
			c := r.client.begin(&call{tool: tool, args: arguments{Bytes: 10}})
			r.client.await(c)
			if !c.succeeded() {
				return fmt.Errorf("%s does not work again: %s", tool, c.failure)
			}
			return nil
		}); err != nil {
			return last, err
		}
	}
	err = r.eventually(func() error {
		time.Sleep(slowTime)
		now, err := r.host.usage()
		moved := now.Descriptors != last.Descriptors || now.Goroutines != last.Goroutines
		keepsRuleset := now.Open["anon_inode:[landlock-ruleset"] > 0 // as it does for a while after a start
		isBusy := moved || keepsRuleset
		last = now
		if err == nil && isBusy {
			return fmt.Errorf("the host does not come to rest: %+v", now)
		}
		return err
	})
	return last, err
}

// killDuringAWrite ends the host, as kill -9 does, once a write has taken effect.
func (r *run) killDuringAWrite() error {
	c := r.client.begin(&call{tool: scriptWrite, args: arguments{Slow: true}})
	defer r.host.kill()
	return r.eventually(func() error {
		marks, err := r.marks()
		if err == nil && !strings.HasSuffix(marks, c.args.Word+"\n") {
			return fmt.Errorf("%s did not start", c.tool)
		}
		return err
	})
}
