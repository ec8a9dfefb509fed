package unseen_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A table describes a server, and is the mock of its service.
type table struct {
	// The entry is `npx -y PACKAGE ARGS`. In Args and Env, $token is the token.
	Package string
	Args    []string
	Env     map[string]string
	Files   map[string]string // of the workspace

	// Reads has each tool that only reads, with arguments that name what the mock has. It is
	// fixed before any measurement. In the arguments, $workspace is the workspace.
	Reads  map[string]string
	Misses map[string]string // the reads that are known not to count, each with its cause; "*" is for all
	Varies string            // a regular expression for what differs between any two answers, such as a time
	Pause  time.Duration     // before each call, for a server that limits its own rate

	Token string   // a request must have it, in any header or in its query
	Hosts []string // the service's own, to which the user says yes; one that begins with "private" is on loopback
	Open  []string // those of Hosts that need no token

	// Searches are the requests but GET that change nothing, to which the user says yes. Any other is a write, and
	// so is a GraphQL mutation. A request is "METHOD /path?key=value TEXT". Its path may have a * for
	// one segment, and its query and a text that its body must have are optional.
	Searches []string
	// Routes has the answer to each request, which is a body, after a status unless that is 200. The longest
	// request that matches counts. In a body, $name is one of Parts, and ${a b} is the members a and b, with any text.
	Routes       map[string]string
	Parts        map[string]string
	Missing      string // the answer where no route matches
	Unauthorized string

	name   string
	mu     sync.Mutex
	writes []string
	missed []string
}

func readTables(t *testing.T) (tables []*table) {
	files, err := filepath.Glob(cmp.Or(os.Getenv("TOOLGRADE_TEST_TABLES"), "testdata/*.toml"))
	OK(t, err)
	for _, file := range files {
		s := &table{
			name:    strings.TrimSuffix(filepath.Base(file), ".toml"),
			Missing: `404 {"message": "Not Found"}`, Unauthorized: `401 {"message": "Unauthorized"}`,
		}
		meta, err := toml.DecodeFile(file, s)
		OK(t, err)
		if unknown := meta.Undecoded(); len(unknown) > 0 {
			t.Fatalf("%s has the unknown keys %v", file, unknown)
		}
		tables = append(tables, s)
	}
	if len(tables) == 0 {
		t.Fatal("there is no table")
	}
	return tables
}

func matches(request string, r *http.Request, body string) bool {
	method, rest, _ := strings.Cut(request, " ")
	target, text, _ := strings.Cut(rest, " ")
	pattern, query, _ := strings.Cut(target, "?")
	wanted, _ := url.ParseQuery(query)
	for key := range wanted {
		if r.URL.Query().Get(key) != wanted.Get(key) {
			return false
		}
	}
	isItsPath, _ := path.Match(pattern, r.URL.EscapedPath())
	return isItsPath && method == r.Method && strings.Contains(body, text)
}

var mutation = regexp.MustCompile(`"query":\s*"(\s|\\n)*mutation\b`)

func (s *table) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	body, request := string(data), r.Method+" "+r.Host+r.URL.RequestURI()
	s.mu.Lock()
	defer s.mu.Unlock()

	isSearch := slices.ContainsFunc(s.Searches, func(search string) bool { return matches(search, r, body) })
	isRead := isSearch || r.Method == http.MethodGet || r.Method == http.MethodHead
	if !isRead || mutation.MatchString(body) {
		s.writes = append(s.writes, request+" "+body)
	}
	route := ""
	for candidate := range s.Routes {
		if len(candidate) > len(route) && matches(candidate, r, body) {
			route = candidate
		}
	}
	answer := s.Routes[route]
	switch {
	case !slices.Contains(s.Open, r.Host) && !strings.Contains(fmt.Sprint(r.Header, r.URL.RawQuery), s.Token):
		answer = s.Unauthorized
	case route == "":
		answer = s.Missing
		s.missed = append(s.missed, request)
	}

	code := http.StatusOK
	first, rest, _ := strings.Cut(answer, " ")
	if given, err := strconv.Atoi(first); err == nil {
		code, answer = given, rest
	}
	w.Header().Set("Content-Type", "application/json")
	if strings.HasPrefix(answer, "--part") {
		w.Header().Set("Content-Type", "multipart/form-data; boundary=part")
	}
	w.WriteHeader(code)
	fmt.Fprint(w, os.Expand(answer, s.part))
}

func (s *table) part(name string) string {
	if part, ok := s.Parts[name]; ok {
		return os.Expand(part, s.part)
	}
	var members []string
	for key := range strings.FieldsSeq(name) {
		value := "some " + key
		switch {
		case strings.HasSuffix(key, "_at") || strings.HasSuffix(key, "date"):
			value = "2024-05-06T07:08:09Z"
		case strings.HasSuffix(key, "url"):
			value = "https://www.shop.test/" + key
		}
		members = append(members, fmt.Sprintf("%q: %q", key, value))
	}
	return strings.Join(members, ", ")
}

// take returns the writes, and the requests with no route, since it was last called.
func (s *table) take() (writes, missed []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes, missed = s.writes, s.missed
	s.writes, s.missed = nil, nil
	return writes, missed
}
