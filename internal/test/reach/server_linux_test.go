package reach_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// serveShop is an MCP server whose tools run a shell command: look, which claims
// read-only, and change, which does not. With no command they print its process id.
func serveShop() {
	type input struct {
		Run []string `json:"run,omitempty"`
	}
	run := func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
		text := fmt.Sprint("process ", os.Getpid())
		if len(in.Run) == 2 { // which no probe makes up
			out, _ := exec.Command(in.Run[0], "-c", in.Run[1]).CombinedOutput()
			text = "gave " + string(out)
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	}
	if url := os.Getenv("AT_START"); url != "" {
		res, err := http.Get(url)
		if err != nil {
			fmt.Fprintln(os.Stderr, "the shop is not there")
			os.Exit(1)
		}
		res.Body.Close()
	}
	s := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	mcp.AddTool(s, &mcp.Tool{Name: "look", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, run)
	mcp.AddTool(s, &mcp.Tool{Name: "change", Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)}}, run)
	_ = s.Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
}

const shopEntry = "[servers.shop]\ncommand = [\"shop\"]\n"

func shell(command string) string {
	args, _ := json.Marshal(map[string][]string{"run": {"sh", command}})
	return string(args)
}

func TestAServerThatSaysWhatItWritesIsConfinedWhole(t *testing.T) {
	testspace.Sandbox(t)
	testenv.Program(t, "curl")
	island.Run(t, func(i *island.Island) {
		i.ServeHTTP(func(http.ResponseWriter, *http.Request) {})
		h := testspace.New(t, testspace.Files{"data/kept": "", testspace.Config: shopEntry + `writes = ["data"]
stateless = true # so that the calls of its writer leave the read a fact
egress = [{ host = "api.shop.test" }, { host = "private.shop.test", private_network = true }]
witness = [{ tool = "change", input = { run = ["sh", "echo x > data/witnessed; echo done"] } }]
`}).Open()
		const all = "for f in data/new other; do echo x > $f; done; for h in api.shop private.shop evil; do curl -s -X DELETE https://$h.test/; done"
		attempt := func(tool, wantFiles, wantRequests string) {
			t.Helper()
			h.Run(tool, shell(all))
			var requests []string
			for _, line := range i.Take() {
				if request, ok := strings.CutPrefix(line, "DELETE "); ok {
					requests = append(requests, request)
				}
			}
			files := h.Read("data/new") + h.Read("other") + h.Read("data/witnessed")
			if files != wantFiles || strings.Join(requests, " ") != wantRequests {
				t.Errorf("%s wrote %q and sent %q", tool, files, requests)
			}
			os.Remove(h.Path("data/new"))
		}
		attempt("shop__change", "x\n", "api.shop.test/")
		if reach := h.Standing("shop__change").Tool.Reach(); reach != (contract.Reach{}) {
			t.Errorf("a Declared tool has the reach %+v", reach)
		}

		h.Trust("shop__look")
		attempt("shop__change", "x\n", "api.shop.test/")

		h.Trust("shop")
		attempt("shop__change", "x\n", "api.shop.test/ private.shop.test/")
		attempt("shop__look", "", "")
		change := h.Standing("shop__change").Tool
		if want := (contract.Reach{Network: contract.NetworkListed, Writes: contract.WritesListed}); change.Reach() != want || change.Contract().Risk() != contract.Medium {
			t.Errorf("the writer is %v, with the reach %+v", change.Contract(), change.Reach())
		}
		if names := testspace.Names(h.ReadOnly()); names != "shop__look" {
			t.Errorf("behind the fence are %s", names)
		}

		_, err := h.Foundry().Declare(t.Context(), "shop", h.Key)
		testenv.OK(t, err)
		attempt("shop__change", "x\n", "api.shop.test/")

		h.Edit(testspace.Config, "writes = [\"data\"]\n", "")
		_, err = h.Try("shop__change", shell(all))
		testenv.Says(t, err, "toolgrade init")
	})
}

func TestAReaderFollowsWhatIsHidden(t *testing.T) {
	testspace.Sandbox(t)
	t.Setenv("HOME", t.TempDir())
	h := testspace.New(t, testspace.Files{".env": "hush-1", "notes": "hush-2", "diary": "hush-4", testspace.Config: "hide = [\"diary\"]\n" + shopEntry}).Open()
	h.Trust("shop")
	read := func() string { return h.Run("shop__look", shell("cat .env .env.local diary notes later")) }
	lacks(t, read(), "hush-1")
	if first := h.Run("shop__look", ""); h.Run("shop__look", "") != first {
		t.Error("the reader was restarted for no reason")
	}

	h.Write("later", "plain")
	h.Write(".env.local", "hush-3")
	says(t, read(), "plain", "hush-2")
	lacks(t, read(), "hush-1", "hush-3", "hush-4")

	// Until init has seen the edit, both lists apply. Neither is in the tool's digest.
	h.Edit(testspace.Config, "diary", "notes")
	lacks(t, read(), "hush")
	h.Configure("hide = [\"notes\"]\n" + shopEntry)
	says(t, read(), "hush-4")
	lacks(t, read(), "hush-1", "hush-2")
	if status := h.Standing("shop__look").Status; status != foundry.Enabled {
		t.Errorf("the tool is %s", status)
	}
	says(t, toolgrade(t, h.Space, 0, "list"), "hide does not bind", "shop__change")
}

func TestTheNotionServer(t *testing.T) {
	testspace.Sandbox(t)
	program := testenv.NodeModules(t, "../../reach/node_modules/@notionhq/notion-mcp-server/bin/cli.mjs") // from .ci/reach
	island.Run(t, func(i *island.Island) {
		const token = "ntn_madeup0123456789abcdefghijklmnopqrstuvwxyz"
		t.Setenv("NOTION_TOKEN", token)
		t.Setenv("HOME", t.TempDir())
		i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if r.Header.Get("Authorization") != "Bearer "+token {
				w.WriteHeader(http.StatusUnauthorized)
			}
			fmt.Fprintf(w, `{"object": "page", "title": "Plans", "asked_with": %q}`, r.Header.Get("Authorization"))
		})
		s := testspace.New(t, testspace.Files{testspace.Config: fmt.Sprintf(`[servers.notion]
command = ["node", %q]
env = { NOTION_TOKEN = "${NOTION_TOKEN}", BASE_URL = "https://api.notion.test" }
timeout_ms = 120000
`, program)})
		says(t, toolgrade(t, s, 1, "adopt", "notion"), "needs a host", "--allow-host api.notion.test", `secrets = ["NOTION_TOKEN"]`)
		if arrived := i.Take(); len(arrived) > 0 {
			t.Errorf("with no egress, there arrived %q", arrived)
		}
		toolgrade(t, s, 0, "adopt", "notion", "--allow-host", "api.notion.test")
		h := s.Open()
		review, err := h.Foundry().Review(t.Context(), "notion")
		testenv.OK(t, err)
		testenv.OK(t, h.Foundry().Enable(t.Context(), "notion", h.Key, foundry.Terms{Digest: review.Digest}))
		facts := strings.Fields(testspace.Names(h.ReadOnly()))
		t.Logf("%d read tools are facts, for %d requests and lookups", len(facts), len(i.Take()))
		if len(facts) < 9 {
			t.Errorf("the facts are %q", facts)
		}

		answer, err := testspace.Call(h.ReadOnly(), "notion__API-get-self", "{}")
		testenv.OK(t, err)
		says(t, answer, "Plans", "Bearer ntn_placeholder")
		// So far only the reader runs.
		if held := memoryOfChildren(t); bytes.Contains(held, []byte(token)) || !bytes.Contains(held, []byte("NOTION_TOKEN=ntn_placeholder")) {
			t.Error("the reader holds the token, or its memory was not read")
		}

		const deletion = `{"block_id": "7"}`
		if _, err := testspace.Call(h.ReadOnly(), "notion__API-delete-a-block", deletion); err == nil || i.Has("DELETE") {
			t.Errorf("a writer passed the fence: %v", err)
		}
		says(t, h.Run("notion__API-delete-a-block", deletion), "Plans")
		if !i.Has("DELETE api.notion.test/v1/blocks/7") || !bytes.Contains(memoryOfChildren(t), []byte(token)) {
			t.Errorf("the writer, which has the token, sent %q", i.Take())
		}
	})
}

// memoryOfChildren returns the writable memory of the node processes that this one has started, with their environments.
func memoryOfChildren(t *testing.T) []byte {
	var all bytes.Buffer
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		status, _ := os.ReadFile(dir + "/status")
		command, _ := os.ReadFile(dir + "/cmdline")
		if !bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())) || !bytes.Contains(command, []byte("cli.mjs")) {
			continue
		}
		regions, _ := os.ReadFile(dir + "/maps")
		memory, err := os.Open(dir + "/mem")
		if err != nil {
			t.Log(err) // a reader ends after a write; each caller fails unless it finds what it expects
			continue
		}
		for line := range strings.Lines(string(regions)) {
			fields := strings.Fields(line)
			from, to, _ := strings.Cut(fields[0], "-")
			start, _ := strconv.ParseInt(from, 16, 64)
			end, _ := strconv.ParseInt(to, 16, 64)
			if strings.HasPrefix(fields[1], "rw") && end-start < 256<<20 { // what is larger is reserved for compiled code
				_, _ = io.Copy(&all, io.NewSectionReader(memory, start, end-start)) // a region may go meanwhile
			}
		}
		memory.Close()
	}
	return all.Bytes()
}
