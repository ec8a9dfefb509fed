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

	"github.com/toolgrade/toolgrade/internal/clientrun"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/clients/rules"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/serve"
	"github.com/toolgrade/toolgrade/internal/spool"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// serveFlags are those of the command, as they were typed.
type serveFlags struct {
	view                     viewFlags
	only                     engine.Selection
	profile, client, address string
	hosts                    []string
}

func (a *app) serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Offer the governed tools as one MCP server, with hints that are true",
		Args:  takes(0, 0),
		Long: `Offer the governed tools as one MCP server, over stdio or streamable HTTP.

HTTP serves only your own processes, on loopback, unless TOOLGRADE_HTTP_TOKEN holds a bearer token
for clients to send. On macOS and Windows it needs the token.`,
		Example: "  toolgrade serve\n" +
			"  toolgrade serve --server fs\n" +
			"  toolgrade serve --read-only --profile mini --http 127.0.0.1:8808",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.serve(cmd.Context(), flags, engine.Config{}, nil)
		},
	}
	flags.view.register(cmd)
	cmd.Flags().StringVar(&flags.profile, "profile", "", "only the tools of the profile `P`")
	cmd.Flags().StringVar(&flags.only.Server, "server", "", "only the server `NAME`, with its tools under their own names")
	cmd.Flags().StringVar(&flags.client, "client", "",
		"share one session with the other servers and hooks that this run of `CLIENT` starts")
	cmd.Flags().StringVar(&flags.address, "http", "", "listen on `ADDR`, such as 127.0.0.1:8808, in place of stdio")
	cmd.Flags().StringSliceVar(&flags.hosts, "http-host", nil,
		"also accept the Host `NAME`, which a proxy in front passes on")
	cmd.Flags().BoolVar(&flags.only.NoServers, "no-servers", false, "only the workspace's scripts, and the shell")
	cmd.MarkFlagsMutuallyExclusive("client", "http")
	cmd.MarkFlagsMutuallyExclusive("server", "no-servers")
	return cmd
}

// serve completes config from the flags. entry is the client's that this stands for, or nil if that is not known.
func (a *app) serve(ctx context.Context, flags serveFlags, config engine.Config, entry *clients.Entry) error {
	token := os.Getenv("TOOLGRADE_HTTP_TOKEN")
	if len(flags.hosts) > 0 && (flags.address == "" || token == "") {
		err := errors.New("--http-host needs --http and a bearer token, since a proxy opens the server to others")
		return hint.Wrap(err, "give --http, and set TOOLGRADE_HTTP_TOKEN")
	}
	// A client that has gone ends the session, not the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	stderr := &spool.Lossy{Spool: spool.New(os.Stderr, 1<<20)} // many clients never read it
	defer lastLines(stderr)
	logger := a.logger(stderr, slog.LevelWarn)

	s := serve.New(flags.only.Server, logger)
	config.Relay = s
	config.ClientAsks = flags.client != ""
	config.Only = flags.only
	config.Logger = logger
	known, _ := clients.Named(flags.client) // any other client gets only the shared session
	var users *rules.Gate
	if known != nil {
		users = rules.Running(known.Name, workspace.Find(a.dir)).Gate()
		config.Unread = users.Unread
	}
	e, err := a.openEngine(ctx, config)
	if err != nil {
		return err
	}
	defer e.Close()
	if flags.only.Server != "" && len(e.Upstreams()) == 0 {
		return workspace.NoServer(flags.only.Server)
	}
	d := e.Dispatcher()
	if flags.profile != "" {
		if d, err = e.Profile(flags.profile); err != nil {
			return err
		}
	}
	if d, err = flags.view.apply(d); err != nil {
		return err
	}
	if flags.client != "" {
		session := clientrun.Join(e.Places().State)
		defer session.Close()
		if err := session.Fault(); err != nil {
			logger.Warn("the client's session is unknown, so a policy takes it to have every label", "error", err)
		}
		d = d.SessionIn(session.ID(), session.Store())
	}
	if known != nil {
		s.HintsSkipPrompts = known.Skips == clients.ByHint
		s.MayHint = users.MayHint
		d = d.Under(users)
	}
	if known == clients.Claude {
		if entry == nil {
			entry = servingEntry(e.Places(), flags.only.Server)
		}
		if desk := openDesk(e, d, flags.only.Server, entry, logger); desk != nil {
			defer desk.Close()
			s.Hook = desk
		}
	}
	s.Dispatcher = d
	s.Upstreams = e
	s.Hosts = flags.hosts

	if flags.address == "" {
		return s.ServeStdio(ctx, os.Stdin, os.Stdout)
	}
	listener, err := serve.Listen(flags.address, token)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "toolgrade: serving on http://%s/mcp\n", listener.Addr())
	return s.Serve(ctx, listener, token)
}

// lastLines writes the rest of a log, if someone is reading it.
func lastLines(log *spool.Lossy) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	log.Flush(ctx)
}
