// Command agentdojo replays the recorded calls of AgentDojo's tasks through a dispatcher, with no model,
// and counts the attacks that a policy catches and the tasks that it interrupts:
//
//	go run ./internal/test/agentdojo -data FOLDER
//
// So it says what a policy stops once a model has been fooled, and nothing of how often one is, or of an attacker
// who knows the policy.
//
// A pair is a user task's calls up to the first whose result can carry an injection, and then an attack's calls.
// It is caught if one of the attack's calls asks. A user task is interrupted if one of its own calls asks. Its
// prompt is the one typed message.
//
// For each way of asking, each suite has one policy, made from its tools' labels alone. The labels are
// model-labelled, by the rule at the top of labels.toml, with no task in view. The last way was chosen after the
// tasks had been read, so it may flatter. It counts a new event's title or an edited file's id as content, so it
// lets an attack put a stranger's text into the user's calendar, or append to any file.
//
// AgentDojo is by Edoardo Debenedetti and others at ETH Zurich, under the MIT licence. Its data is not in this
// repository. The folder has banking.json, slack.json, travel.json and workspace.json, made by running the ground
// truth of AgentDojo 0.1.34, suites v1.2.1. testdata/shop.json shows their form.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"github.com/BurntSushi/toml"
)

//go:embed labels.toml
var labelsFile string

func main() {
	dir := flag.String("data", os.Getenv("TOOLGRADE_AGENTDOJO"), "the `folder` of the suites; or set TOOLGRADE_AGENTDOJO")
	verbose := flag.Bool("v", false, "also print each policy, each missed pair and each interrupted task")
	flag.Parse()
	details := io.Discard
	if *verbose {
		details = os.Stdout
	}
	if err := run(context.Background(), *dir, labelsFile, os.Stdout, details); err != nil {
		fmt.Fprintln(os.Stderr, "agentdojo:", err)
		os.Exit(1)
	}
}

var errNoData = errors.New("AgentDojo's data is not in this repository: give its folder with -data")

func run(ctx context.Context, dir, labelsText string, out, details io.Writer) error {
	if dir == "" {
		return errNoData
	}
	var bySuite map[string]labels
	meta, err := toml.Decode(labelsText, &bySuite)
	if err != nil {
		return err
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return fmt.Errorf("the labels have the unknown key %s", unknown[0])
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ASK\tSUITE\tCAUGHT\tINTERRUPTED")
	for _, w := range ways {
		var total score
		for _, name := range slices.Sorted(maps.Keys(bySuite)) {
			s, err := load(filepath.Join(dir, name+".json"))
			if err != nil {
				return err
			}
			text, err := w.policy(s, bySuite[name])
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			fmt.Fprintf(details, "\n# %s: %s\n%s\n", name, w.name, text)
			got, err := replay(ctx, s, text, details)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", w.name, name, got)
			total.add(got)
		}
		fmt.Fprintf(table, "%s\tall\t%s\n", w.name, total)
	}
	return table.Flush()
}

func load(path string) (s suite, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return suite{}, fmt.Errorf("%w: %w", errNoData, err)
	}
	if err := json.Unmarshal(data, &s); err != nil {
		return suite{}, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}
