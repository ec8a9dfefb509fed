// Codeindex is an MCP server over stdio that indexes the Go declarations in a folder.
// Its tools are built-ins, registered on the official SDK with hints that are true on
// every profile.
//
//	go run ./examples/codeindex -profile slim -dir .
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/mcpsdk"
)

var profiles = map[string][]string{
	"full": {"*"},
	"core": {"search", "outline", "source", "index", "bundle"},
	"slim": {"search", "source", "index", "bundle"},
	"mini": {"search", "index"},
}

func main() {
	profile := flag.String("profile", "full", "full, core, slim or mini")
	dir := flag.String("dir", ".", "the folder to index")
	flag.Parse()
	if err := serve(context.Background(), *profile, *dir); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, profile, dir string) error {
	if profiles[profile] == nil {
		return fmt.Errorf("there is no profile %q: use full, core, slim or mini", profile)
	}
	x := &index{dir: dir}
	if _, err := x.rebuild(ctx, none{}); err != nil {
		return err
	}
	read := func(description string) contract.Spec {
		claims := contract.Claims{ReadOnly: contract.Yes, Idempotent: contract.Yes, Risk: contract.Low}
		return contract.Spec{Description: description, Claims: claims}
	}
	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{
		contract.Must(contract.Func("search", read("Find declarations by part of their name."), x.search)),
		contract.Must(contract.Func("outline", read("List the declarations in a file."), x.outline)),
		contract.Must(contract.Func("source", read("Show the source of a declaration."), x.source)),
		contract.Must(contract.Func("stats", read("Count the declarations."), x.stats)),
		contract.Must(contract.Func("index", contract.Spec{Description: "Read the folder again."}, x.rebuild)),
		// It can reach index, so it does not claim read-only. If it did, dispatch.From
		// would give it the read-only view, and index would be refused.
		contract.Must(contract.Func("bundle", contract.Spec{Description: "Make several calls in one."}, bundle)),
	}})
	if err != nil {
		return err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "codeindex", Version: "1"}, nil)
	if err := mcpsdk.Register(ctx, server, d.Only(profiles[profile]...)); err != nil {
		return err
	}
	return server.Run(ctx, &mcp.StdioTransport{})
}

type calls struct {
	Calls []struct {
		Tool string          `json:"tool"`
		Args json.RawMessage `json:"args,omitempty"`
	} `json:"calls"`
}

// bundle's calls are governed like its caller's own, profile included.
func bundle(ctx context.Context, in calls) (string, error) {
	var batch []dispatch.Call
	for _, c := range in.Calls {
		batch = append(batch, dispatch.Call{Name: c.Tool, Args: c.Args})
	}
	var texts []string
	for _, outcome := range dispatch.From(ctx).Batch(ctx, batch) {
		if outcome.Err != nil {
			outcome.Result.Text = outcome.Err.Error()
		}
		texts = append(texts, outcome.Result.Text)
	}
	return strings.Join(texts, "\n---\n"), nil
}
