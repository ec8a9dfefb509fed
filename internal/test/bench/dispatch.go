package main

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate/policy"
)

const searchSchema = `{"type":"object","required":["path","pattern"],"additionalProperties":false,"properties":{
	"path":{"type":"string"},"pattern":{"type":"string","minLength":1},
	"limit":{"type":"integer","minimum":1},"exclude":{"type":"array","items":{"type":"string"}}}}`

var (
	search = dispatch.Call{
		Name: "search",
		Args: []byte(`{"path":"src/server","pattern":"TODO","limit":20,"exclude":["vendor","*.pb.go"]}`),
	}
	reads = contract.Spec{Input: []byte(searchSchema), Claims: contract.Claims{ReadOnly: contract.Yes}}
)

func answer(context.Context, json.RawMessage) (contract.Result, error) {
	return contract.Result{Text: "found"}, nil
}

func dispatcher(tools ...contract.Tool) *dispatch.Dispatcher {
	allowAll := must(policy.Parse(".", "policy.toml", []byte(`default = "allow"`))) // Declared tools are timed too
	return must(dispatch.New(dispatch.Config{Gate: allowAll, Tools: tools}))
}

func calling(d *dispatch.Dispatcher, call dispatch.Call) func() {
	return func() { must(d.Call(context.Background(), call)) }
}

// spread makes 2,000 calls from some goroutines.
func spread(goroutines int, call func()) func() {
	return func() {
		var callers sync.WaitGroup
		for range goroutines {
			callers.Go(func() {
				for range 2000 / goroutines {
					call()
				}
			})
		}
		callers.Wait()
	}
}

func builtin() {
	tool := contract.Must(contract.Builtin("search", reads, answer))
	schema := jsonschema.MustCompileString("search.json", searchSchema)
	plain := func() {
		var args any
		decoder := json.NewDecoder(bytes.NewReader(search.Args))
		decoder.UseNumber()
		check(decoder.Decode(&args))
		check(schema.Validate(args))
		must(answer(context.Background(), search.Args))
	}
	w := newSpace("builtin", nil).open(toolgrade.WithTools(tool))
	defer w.Close()
	governed := calling(dispatcher(tool), search)
	t := measure(plain, governed, calling(w.Dispatcher, search),
		spread(1, governed), spread(2, governed), spread(1, plain), spread(2, plain))
	report("a governed built-in / validate and call", t[1], t[0], "")
	report("the same through Open, with the audit log", t[2], t[0], "")
	report("trusted reads: 1 goroutine / 2", t[3], t[4], "at least 1.7")
	report("validate and call: 1 goroutine / 2", t[5], t[6], "")
}

func batch() {
	handler := func(ctx context.Context, args json.RawMessage) (contract.Result, error) {
		time.Sleep(50 * time.Millisecond)
		return answer(ctx, args)
	}
	slow := contract.Must(contract.Builtin("search", reads, handler))
	of := func(n int, tool contract.Tool) func() {
		d := dispatcher(tool)
		return func() {
			for _, outcome := range d.Batch(context.Background(), slices.Repeat([]dispatch.Call{search}, n)) {
				check(outcome.Err)
			}
		}
	}
	defer fewRounds()()
	t := measure(of(1, slow), of(16, slow), of(16, contract.Bind(slow.Contract(), slow.Run)))
	report("16 trusted reads of 50 ms / one", t[1], t[0], "at most 1.1")
	report("the same 16 as Declared / one", t[2], t[0], "16")
}
