package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/clientrun"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/hook"
	"github.com/toolgrade/toolgrade/internal/mcp/serve"
	"github.com/toolgrade/toolgrade/internal/source/catalog"
	"github.com/toolgrade/toolgrade/internal/spool"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func (a *app) serveCommand() *cobra.Command {
	var view viewFlags
	var noServers bool
	var profile, server, client, address string
	var hosts []string
	cmd := &cobra.Command{
		Use: "serve", Short: "Offer the governed tools as one MCP server, with hints that are true", Args: takes(0, 0),
		Long: `Offer the governed tools as one MCP server, over stdio or streamable HTTP.

HTTP listens on loopback only, unless TOOLGRADE_HTTP_TOKEN holds a bearer token for clients to send.`,
		Example: "  toolgrade serve\n  toolgrade serve --server fs\n  toolgrade serve --read-only --profile mini --http 127.0.0.1:8808",
		RunE: func(cmd *cobra.Command, _ []string) error {
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)    // a client that has gone ends the session, not the process
			stderr := &spool.Lossy{Spool: spool.New(os.Stderr, 1<<20)} // many clients never read it
			defer lastLines(stderr)
			ctx, logger := cmd.Context(), a.logger(stderr, slog.LevelWarn)
			if len(hosts) > 0 && (address == "" || os.Getenv("TOOLGRADE_HTTP_TOKEN") == "") {
				return hint.Wrap(errors.New("--http-host needs --http and a bearer token, since a proxy opens the server to others"), "give --http, and set TOOLGRADE_HTTP_TOKEN")
			}
			s := serve.New(server, logger)
			s.Hosts = hosts
			w, err := a.open(ctx, toolgrade.WithLogger(logger))
			if err != nil {
				return err
			}
			defer w.Close()
			servers := catalog.Of(w.Foundry())
			if noServers {
				servers.LeaveOutServers()
			}
			servers.Front(s, server)
			d := w.Dispatcher
			if profile != "" {
				if d, err = w.Profile(profile); err != nil {
					return err
				}
			}
			if server != "" {
				d = d.Only(server + "__*") // and not read_shell
			}
			if s.Dispatcher, err = view.apply(d); err != nil {
				return err
			}
			if client != "" {
				run := clientrun.Join(servers.State)
				defer run.Close()
				if err := run.Fault(); err != nil {
					logger.Warn("the client's session is unknown, so a policy takes it to have every label", "error", err)
				}
				s.Dispatcher = s.Dispatcher.SessionIn(run.ID(), run)
			}
			if known, err := clients.Named(client); err == nil {
				s.HintsSkipPrompts = known.Skips == clients.ByHint
			}
			if client == clients.Claude.Name {
				notes := hook.Notes{Places: servers.Places}
				notes.Sweep()
				s.Hook = hook.Reader{Notes: notes, Server: server}
			}
			if server != "" && len(servers.Upstreams()) == 0 {
				return hint.Wrap(fmt.Errorf("there is no server %q", server), "add it to %s, and run `toolgrade init`", workspace.File)
			}
			s.Upstreams = servers
			return listenAndServe(ctx, s, address)
		},
	}
	view.register(cmd)
	cmd.Flags().StringVar(&profile, "profile", "", "only the tools of the profile `P`")
	cmd.Flags().StringVar(&server, "server", "", "only the server `NAME`, with its tools under their own names")
	cmd.Flags().StringVar(&client, "client", "", "share one session with the other servers and hooks that this run of `CLIENT` starts")
	cmd.Flags().StringVar(&address, "http", "", "listen on `ADDR`, such as 127.0.0.1:8808, in place of stdio")
	cmd.Flags().StringSliceVar(&hosts, "http-host", nil, "also accept the Host `NAME`, which a proxy in front passes on")
	cmd.Flags().BoolVar(&noServers, "no-servers", false, "only the workspace's scripts, and read_shell")
	cmd.MarkFlagsMutuallyExclusive("client", "http")
	cmd.MarkFlagsMutuallyExclusive("server", "no-servers")
	return cmd
}

// lastLines writes the rest of a log, if someone is reading it.
func lastLines(log *spool.Lossy) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	log.Flush(ctx)
}

func listenAndServe(ctx context.Context, s *serve.Server, address string) error {
	if address == "" {
		return s.ServeStdio(ctx, os.Stdin, os.Stdout)
	}
	token := os.Getenv("TOOLGRADE_HTTP_TOKEN")
	listener, err := serve.Listen(address, token)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "toolgrade: serving on http://%s/mcp\n", listener.Addr())
	return s.Serve(ctx, listener, token)
}
