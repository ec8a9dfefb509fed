package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/oauth"
	"github.com/toolgrade/toolgrade/internal/text"
)

func (a *app) loginCommand() *cobra.Command {
	var o oauth.Options
	var noBrowser bool
	cmd := &cobra.Command{
		Use:               "login SERVER",
		Short:             "Log in to a remote server with OAuth",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames,
		Long: `Log in to a remote server with OAuth.

It opens the server's login page in your browser. With no browser on this machine, open the page
anywhere, and paste the address at which it ends. The tokens are kept in the state folder, for
this workspace, and are refreshed as they expire.

If the provider registers no clients by itself, register one there with the redirect
http://127.0.0.1:PORT/callback, and give --client-id and --port. Put its secret, if it has one,
in TOOLGRADE_CLIENT_SECRET.`,
		Example: "  toolgrade login shop\n" +
			"  toolgrade login shop --scope=orders:write\n" +
			"  toolgrade login shop --client-id 1234 --port 8765",
		RunE: a.inEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
			account, header, err := e.Account(args[0])
			if err != nil {
				return err
			}
			if header.Get("Authorization") != "" {
				err := fmt.Errorf("the server %s has an Authorization in its headers, which is sent in place of a login",
					args[0])
				return hint.Wrap(err, "remove that header, and run `toolgrade init`")
			}
			o.Header = header
			o.ClientSecret = os.Getenv("TOOLGRADE_CLIENT_SECRET")
			o.Scopes = strings.Fields(strings.Join(o.Scopes, " "))
			return logIn(ctx, account, o, !noBrowser)
		}),
	}
	cmd.Flags().StringArrayVar(&o.Scopes, "scope", nil, "also ask for `SCOPE`")
	cmd.Flags().StringVar(&o.ClientID, "client-id", "",
		"log in as the registered client `ID`, or by the https URL of a client's metadata")
	cmd.Flags().IntVar(&o.Port, "port", 0, "take the browser's redirect on `PORT` of 127.0.0.1, in place of any free one")
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address of the login page")
	return cmd
}

func logIn(ctx context.Context, account oauth.Account, o oauth.Options, browse bool) error {
	pasted := make(chan string, 1)
	o.Pasted = pasted
	o.Show = func(page string) {
		fmt.Printf("To log in to %s, open:\n\n  %s\n\n", account.Server, text.Line(page))
		fmt.Println("If your browser is on another machine, it ends at a page that does not load. " +
			"Paste that page's address here.")
		go func() { // not waited for, since a read can't be interrupted
			defer close(pasted)
			for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
				pasted <- lines.Text()
			}
		}()
		if browse {
			openBrowser(page)
		}
	}
	if err := account.Login(ctx, o); err != nil {
		return hint.Mark(fmt.Errorf("logging in to %s: %w", account.Server, err), errFailed)
	}
	fmt.Printf("logged in to %s\n", account.Server)
	return nil
}

// openBrowser starts $BROWSER, or the system's own. If that fails, the person still has the printed address.
func openBrowser(page string) {
	command := strings.Fields(os.Getenv("BROWSER"))
	switch {
	case len(command) > 0:
	case runtime.GOOS == "darwin":
		command = []string{"open"}
	case runtime.GOOS == "windows":
		command = []string{"rundll32", "url.dll,FileProtocolHandler"}
	case os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "":
		command = []string{"xdg-open"}
	default:
		return
	}
	go exec.Command(command[0], append(command[1:], page)...).Run() //nolint:errcheck // as above
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "logout SERVER",
		Short:             "Forget the login to a remote server",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames,
		Long: "Forget the login to a remote server. It holds at once in a running serve. " +
			"The provider is not told.",
		RunE: a.inEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
			had, err := e.Logout(ctx, args[0])
			switch {
			case err != nil:
				return err
			case had:
				fmt.Printf("logged out of %s\n", text.Line(args[0]))
			default:
				fmt.Printf("there is no login to %s\n", args[0])
			}
			return nil
		}),
	}
}
