package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/internal/buildinfo"
	"github.com/toolgrade/toolgrade/internal/cli/keys"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/editor"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func version() string {
	return fmt.Sprintf("%s (%s, %s/%s)", buildinfo.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Args:    takes(0, 0),
		Example: "  toolgrade version",
		Run:     func(*cobra.Command, []string) { fmt.Println("toolgrade", version()) },
	}
}

type check struct {
	Name   string `json:"name"`
	State  string `json:"state"` // "ok", "limit", "warning" or "fault"
	Detail string `json:"detail"`
}

func (a *app) doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this machine can enforce, what it can't, and why",
		Long: `Say what this machine can enforce, what it can't, and why. It also checks the state folder, the ledger,
the approver's key and the workspace, and reports a client's wiring that leads nowhere, schemas that
are out of date, and a newer version of a server's pkg@latest.`,
		Args:    takes(0, 0),
		Example: "  toolgrade doctor",
		RunE: func(cmd *cobra.Command, _ []string) error {
			checks := slices.Concat(checkSandbox(), a.checkState(cmd.Context()), a.checkClients())
			var t table
			var err error
			for _, c := range checks {
				t.add(c.State, c.Name, c.Detail)
				if c.State == "fault" {
					err = failed("the %s has a fault", c.Name)
				}
			}
			if asJSON {
				return errors.Join(printJSON(map[string][]check{"checks": checks}, "  "), err)
			}
			return errors.Join(t.print(), err)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// checkSandbox reports what the probe found, feature by feature.
func checkSandbox() []check {
	machine, err := confine.Probe()
	if errors.Is(err, confine.ErrUnavailable) {
		return []check{
			{"sandbox", "warning", err.Error()},
			{"not enforced", "limit", "nothing holds a tool to its claim: " +
				"adopt needs --unconfined, and what was enabled as confined is withheld"},
		}
	}
	if err != nil {
		return []check{{"sandbox", "fault", err.Error()}}
	}
	checks := []check{{"sandbox", "ok", machine.Mechanism}}
	for _, f := range machine.Features {
		if f.Present {
			checks = append(checks, check{f.Name, "ok", "for " + f.Guards})
		} else {
			checks = append(checks, check{f.Name, "limit", "absent; for " + f.Guards + ": " + f.StandIn})
		}
	}
	if err := machine.Supervision(); err != nil {
		checks = append(checks, check{"supervisor", "warning", hint.Terminal.Line(err)})
	}
	how, misses, err := machine.Limits()
	if err != nil {
		return append(checks, check{"limits", "fault", err.Error()})
	}
	return append(checks,
		check{"limits", "ok", how},
		check{"limits", "limit", misses},
		check{"enforced", "ok", "no change to a file's contents, name or metadata outside writes; " +
			"no signal to or tracing of another process"},
		check{"enforced", "ok", "no other program's unix socket, SysV or POSIX IPC, or keyring; " +
			"no TCP or UDP without egress or network = true"},
		check{"not enforced", "limit", "what a tool prints, file locks, CPU time, " +
			"and effects through the network with network = true"},
	)
}

func (a *app) checkState(ctx context.Context) (checks []check) {
	add := func(name, detail string, err error) {
		if err != nil {
			checks = append(checks, check{name, "fault", hint.Terminal.Line(err)})
		} else {
			checks = append(checks, check{name, "ok", detail})
		}
	}
	places, err := workspace.LocateHome()
	add("state folder", places.State.Dir(), err)
	if err != nil {
		return checks
	}
	if key := defaultKey(places); key != "" {
		if protected, err := keys.Protected(key); err == nil && !protected {
			detail := "it is unprotected, with no passphrase, so an agent could sign; " + setPassphrase(key)
			checks = append(checks, check{"key", "warning", detail})
		} else {
			add("key", key, err)
		}
	}
	entries := 0
	l, err := openLedger(ctx, places.State.Dir())
	if err == nil {
		entries, err = l.Verify(ctx)
		l.Close()
	}
	add("ledger", fmt.Sprint("sound; entries: ", entries), err)
	root := workspace.Find(a.dir)
	if _, err := workspace.Load(root); errors.Is(err, fs.ErrNotExist) {
		return checks
	}
	w, err := a.open(ctx)
	add("workspace", "its config and policy load", err)
	if err != nil {
		return checks
	}
	defer w.Close()
	e := (*engine.Engine)(w.Foundry())
	for _, p := range editor.Stale(e.Places()) {
		checks = append(checks, check{"schemas", "warning", p.Message + "; " + p.Hint})
	}
	for _, p := range e.Outdated(ctx) {
		checks = append(checks, check{"pinning", "warning", p.Message + "; " + p.Hint})
	}
	for _, u := range e.Upgrades(ctx) {
		checks = append(checks, check{"version", "warning", upgradeInWords(u)})
	}
	for _, p := range e.ReadingAll() {
		checks = append(checks, check{"reads", "warning", p.Message + "; " + p.Hint})
	}
	for _, p := range e.Unwitnessed() {
		checks = append(checks, check{"secrets", "warning", p.Message + "; " + p.Hint})
	}
	return checks
}
