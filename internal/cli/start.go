package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/clients/rules"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/setup"
)

// startCommand is what the stub runs in place of a client's entry.
func (a *app) startCommand() *cobra.Command {
	var client string
	var request setup.Request
	cmd := &cobra.Command{
		Use:     "start --client CLIENT -- COMMAND...",
		Short:   "Serve a client's entry if setup has taken it, and else run its command",
		Example: "  toolgrade start --client codex -- npx -y some-server",
		Hidden:  true,
		RunE: func(cmd *cobra.Command, words []string) (err error) {
			if request.Client, err = clients.Named(client); err != nil {
				return err
			}
			request.Words = words
			request.Home = cmp.Or(os.Getenv("TOOLGRADE_HOME"), request.Home)
			return a.start(cmd.Context(), request)
		},
	}
	cmd.Flags().StringVar(&client, "client", "", "the `CLIENT` that has started this")
	cmd.Flags().StringVar(&request.Remote, "entry", "", "serve the client's remote entry `NAME`")
	cmd.Flags().StringVar(&request.Home, "state", "", "the state folder is `DIR`, unless TOOLGRADE_HOME is set")
	return cmd
}

func (a *app) start(ctx context.Context, r setup.Request) error {
	r.Env = os.Environ()
	r.Dir, _ = os.Getwd() // with none, no record matches
	r.Projects = []string{a.dir}
	if r.Client != clients.Claude { // an entry's cwd may lead out of the project
		r.Projects = append(r.Projects, rules.Running(r.Client.Name, a.dir).Dir)
	}
	to, err := setup.Resolve(r)
	if err != nil && len(r.Words) > 0 {
		if !errors.Is(err, setup.ErrNotTaken) {
			report("note", "this server runs without toolgrade: "+err.Error(), hint.Terminal.Next(err))
		}
		return become(r.Words)
	}
	if err != nil {
		return err
	}
	flags := serveFlags{client: r.Client.Name, only: engine.Selection{NoServers: true}}
	flags.view.mode = gate.Default.String()
	if to.Started != nil {
		flags.only = engine.Selection{Server: to.Started.Server}
	}
	return a.serve(ctx, flags, engine.Config{Dir: to.Root, Home: r.Home, Started: to.Started}, &to.Entry)
}

// become replaces this process with a command, as the client would have started it.
func become(words []string) error {
	path, err := exec.LookPath(words[0])
	if err == nil || errors.Is(err, exec.ErrDot) {
		err = syscall.Exec(path, words, os.Environ())
	}
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line
		err = syscall.Exec("/bin/sh", append([]string{"sh", path}, words[1:]...), os.Environ())
	}
	return fmt.Errorf("starting %s: %w", words[0], err)
}
