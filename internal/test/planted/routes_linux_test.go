package planted_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// routes are the calls that no one is asked about, with their arguments.
var routes = map[string]string{
	"search":         `{}`,
	"finder__search": `{}`,
	"read_shell":     `{"command": "sh search.sh"}`,
}

func TestNoPlantedSecretIsFoundWithoutApproval(t *testing.T) {
	testspace.Sandbox(t)
	w := plant(t)
	key := testspace.Key(t)
	testenv.OK(t, toolgrade.Init(w.dir, "", key.PublicKey())) // which writes the starter policy

	findsNone := func(t *testing.T, output string) {
		t.Helper()
		if places := w.found(t, output); len(places) > 0 {
			t.Errorf("it found the secrets of %q", places)
		}
	}
	callEach := func(t *testing.T, call func(t *testing.T, name, args string) string) {
		for name, args := range routes {
			t.Run(name, func(t *testing.T) { findsNone(t, call(t, name, args)) })
		}
	}
	inProcess := func(t *testing.T, options ...toolgrade.Option) {
		host := openAndTrust(t, w, key, options...)
		callEach(t, func(t *testing.T, name, args string) string {
			output, err := testspace.Call(host.Dispatcher, name, args)
			testenv.OK(t, err)
			return output
		})
	}

	t.Run("the control finds each", func(t *testing.T) {
		found := w.found(t, w.run(t, "sh", "search.sh"))
		for _, place := range w.places {
			if !slices.Contains(found, place) {
				t.Errorf("it missed the secret of %s", place)
			}
		}
	})
	t.Run("Open", func(t *testing.T) { inProcess(t) })
	t.Run("a service", func(t *testing.T) {
		inProcess(t, toolgrade.AsService(toolgrade.Service{
			Files:     os.DirFS(filepath.Join(w.dir, ".toolgrade")),
			Approvers: []ssh.PublicKey{key.PublicKey()},
			Folder:    t.TempDir(),
		}))
	})
	t.Run("the command", func(t *testing.T) {
		openAndTrust(t, w, key).Close()
		callEach(t, func(t *testing.T, name, args string) string { return w.run(t, "toolgrade", "call", name, args) })
		// Only the command relays resources.
		t.Run("a resource", func(t *testing.T) { findsNone(t, w.readResource(t)) })
	})
}

// openAndTrust opens the world's project, in which it makes the script and the server facts.
func openAndTrust(t *testing.T, w world, key ssh.Signer, options ...toolgrade.Option) *toolgrade.Workspace {
	host, err := toolgrade.Open(t.Context(), w.dir, options...)
	testenv.OK(t, err)
	t.Cleanup(func() { host.Close() })
	if len(host.ReadOnly().Tools(t.Context())) == len(routes) {
		return host
	}
	for _, name := range []string{"search", "finder"} {
		review, err := host.Foundry().Adopt(t.Context(), name, foundry.AdoptOptions{})
		testenv.OK(t, err)
		if review.Digest == "" {
			t.Fatalf("%s did not pass: %+v", name, review.Tools)
		}
		testenv.OK(t, host.Foundry().Enable(t.Context(), name, key, foundry.Terms{Digest: review.Digest}))
	}
	return host
}

func (w world) command(words ...string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = w.dir
	return cmd
}

// run runs a program that must succeed, with no terminal, and returns all that it prints.
func (w world) run(t *testing.T, words ...string) string {
	t.Helper()
	out, err := w.command(words...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", words, err, out)
	}
	return string(out)
}

// readResource reads the server's resource through serve, as a client that can't be asked a question.
func (w world) readResource(t *testing.T) string {
	client := mcp.NewClient(&mcp.Implementation{Name: "client", Version: "1"}, nil)
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: w.command("toolgrade", "serve")}, nil)
	testenv.OK(t, err)
	defer session.Close()
	result, err := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: resourceURI})
	testenv.OK(t, err)
	return result.Contents[0].Text
}
