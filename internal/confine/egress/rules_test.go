package egress

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

var shop = []allow.Entry{
	{Host: "api.shop.test", Paths: []string{"/v1/*", "/graphql"}, ReadRequests: []string{"POST /v1/search", "post /v1/tables/*/query"}, GraphQL: []string{"/graphql"}},
	{Host: "*.cdn.test"},
	{Host: "Files.Shop.Test:8443"},
}

func withBody(line, headers, body string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: api.shop.test\r\n%sContent-Length: %d\r\n\r\n%s", line, headers, len(body), body)
}

func request(line string, headers ...string) string {
	return withBody(line, strings.Join(append(headers, ""), "\r\n"), "")
}

func graphQL(body string) string {
	return withBody("POST /graphql", "Content-Type: application/json\r\n", body)
}

func search(kind, body string) string {
	return withBody("POST /v1/search", "Content-Type: "+kind+"\r\n", body)
}

func part(parameter string) string {
	return "--b\r\nContent-Disposition: form-data; " + parameter + "\r\n\r\nDELETE\r\n--b--\r\n"
}

// requests has each with a part of the reason for which a reader's is refused, or with none.
var requests = map[string]string{
	request("GET /v1/items?q=a;b&method=card"):                              "",
	request("HEAD /v1/items/1"):                                             "",
	request("OPTIONS /v1/"):                                                 "",
	request("GET /v1/a%20b"):                                                "",
	request("GET /v1/items", "Connection: Upgrade", "Upgrade: h2c"):         "",
	withBody("POST /v1/search", "Content-Type: application/json\r\n", "{}"): "",
	withBody("POST /v1/tables/7/query", "", "q=1"):                          "",
	request("DELETE /v1/items/1"):                                           "may only read",
	request("get /v1/items"):                                                "may only read",
	request("TRACE /v1/items"):                                              "may only read",
	request("POST /v1/search/1"):                                            "may only read",
	request("PUT /v1/search"):                                               "may only read",
	request("POST /v1/tables/7/drop/query"):                                 "may only read",
	withBody("GET /v1/items", "", request("DELETE /v1/items/1")):            "may only read",
	request("GET /admin"):                                                   "does not list this path",
	request("GET /v1"):                                                      "does not list this path",
	request("GET /v1/../admin"):                                             "different ways",
	request("GET /v1/%2e%2E/admin"):                                         "different ways",
	request("GET /v1/%252e%252e/admin"):                                     "different ways",
	request("GET /v1/..;/admin"):                                            "different ways",
	request("POST /v1/tables/a%2Fb/query"):                                  "different ways",
	request("GET /v1%2Fitems"):                                              "different ways",
	request("GET /v1/..%5Cadmin"):                                           "different ways",
	request("GET /v1/%c0%ae%c0%ae/admin"):                                   "different ways",
	request("POST /v1/tables/7%3F/query"):                                   "different ways",
	request("POST /v1/tables//query"):                                       "different ways",
	request("OPTIONS *"):                                                    "not a path",
	request("CONNECT api.shop.test:443"):                                    "tunnel",
	request("GET /v1/items", "Connection: Upgrade", "Upgrade: websocket"):   "WebSocket",
	request("GET /v1/items", "Connection: close, Content-Type"):             "Connection header",
	request("GET /v1/items", "X-HTTP-Method-Override: DELETE"):              "change its method",
	request("GET /v1/items", "x_http_method: DELETE"):                       "change its method",
	request("GET /v1/items", "X-Original-URL: /admin"):                      "elsewhere",
	request("GET /v1/items?a=%zz;%5Fmethod=DELETE"):                         "change its method",
	request("POST /v1/search?$httpMethod=DELETE"):                           "change its method",
	withBody("POST /v1/search", "", "q=1&_method=DELETE"):                   "change its method",

	request("GET /v1/items", "X_Forwarded_Host: admin.shop.test"):              "elsewhere",
	search("multipart/form-data; boundary=b", part(`name="q"`)):                "",
	search("multipart/form-data; boundary=b", part(`name="_method"`)):          "change its method",
	search("Multipart/Mixed; boundary=b", part(`NAME=_method`)):                "change its method",
	search("multipart/form-data; boundary=b", part(`name="_m\ethod"`)):         "change its method",
	search("application/json", `{"method": "card", "filter": {"_method": 1}}`): "",
	search("application/json", `{"q": 1, "_method": "DELETE"}`):                "change its method",
	search("application/vnd.api+json", `{"\u005fmethod": "DELETE"}`):           "change its method",
	search(";", "_method=DELETE"):                                              "change its method",
	search("text/plain", "_method=DELETE"):                                     "",

	request("GET /v1/items?query=mutation+testing"):            "",
	request("GET /v1/graphql?query=mutation%7Bdrop%7D%0D"):     "line break",
	request("GET /v1/graphql?query=mutation%7Bdrop%7D#%0A%7B"): "does not parse",

	graphQL(`{"query": "{ items { id } }"}`): "",
	graphQL(`[{"query": "query A { a } # mutation", "operationName": "A", "variables": {"q": "mutation"}}, {"query": "{ b }"}]`): "",
	request("GET /graphql?query=%7Bitems%7D"):                                                                       "",
	request("GET /v1/items?query=red+shoes"):                                                                        "",
	graphQL(`{"query": "mutation { drop }"}`):                                                                       "not a query",
	graphQL(`{"query": "subscription { news }"}`):                                                                   "not a query",
	graphQL(`{"query": "query A { a } mutation B { drop }", "operationName": "A"}`):                                 "not a query",
	graphQL(`[{"query": "{ a }"}, {"query": "\u006dutation { drop }"}]`):                                            "not a query",
	graphQL(`{"query": "{ a }", "query": "mutation { drop }"}`):                                                     "not clear JSON",
	graphQL(`{"query": "{ a }"} {"query": "mutation { drop }"}`):                                                    "not clear JSON",
	graphQL(`{"query": "{ a }", "Query": "mutation { drop }"}`):                                                     "stored",
	graphQL(`{"query": "{ a } #\u2028 mutation { drop }"}`):                                                         "line break",
	graphQL(`{"query": "{ a"}`):                                                                                     "does not parse",
	graphQL(`{"extensions": {"persistedQuery": {"sha256Hash": "ab"}}}`):                                             "stored",
	graphQL(`{"query": "{ a }", "extensions": {"persistedQuery": {"sha256Hash": "ab"}}}`):                           "stored",
	graphQL(`{"query": "{ a }", "operationName": "Drop"}`):                                                          "stored",
	graphQL(`{"id": "ab"}`):                                                                                         "stored",
	request("GET /graphql?query=mutation%7Bdrop%7D"):                                                                "not a query",
	request("GET /v1/graphql?query=mutation%7Bdrop%7D"):                                                             "not a query",
	request("GET /graphql?documentId=ab"):                                                                           "stored",
	withBody("POST /graphql?query=mutation%7Bdrop%7D", "Content-Type: application/json\r\n", `{"query": "{ a }"}`):  "in its URL",
	withBody("POST /graphql", "Content-Type: application/x-www-form-urlencoded\r\n", `{"query": "{ a }"}`):          "application/json",
	withBody("POST /graphql", "Content-Type: application/json; charset=utf-7\r\n", `{"query": "{ a }"}`):            "UTF-8",
	withBody("POST /graphql", "Content-Type: application/json\r\nContent-Encoding: gzip\r\n", `{"query": "{ a }"}`): "compressed",
}

func mustRules(t testing.TB, c Config) rules {
	rs, err := parseRules(c)
	testenv.OK(t, err)
	return rs
}

func parse(t testing.TB, raw string) *http.Request {
	req, err := http.ReadRequest(bufio.NewReader(strings.NewReader(raw)))
	testenv.OK(t, err)
	return req
}

func TestAReaderSendsOnlyReads(t *testing.T) {
	rs := mustRules(t, Config{Entries: shop})
	for raw, want := range requests {
		_, err := rs.decide(parse(t, raw), "api.shop.test", 443)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", raw, err, want)
		}
	}
	huge := graphQL(`{"query": "{ a }"` + strings.Repeat(" ", maxJudged) + `}`)
	_, err := rs.decide(parse(t, huge), "api.shop.test", 443)
	testenv.Says(t, err, "limit of 1 MiB")
	deep := graphQL(`{"query": "` + strings.Repeat("{a", 400_000) + `"}`)
	_, err = rs.decide(parse(t, deep), "api.shop.test", 443)
	testenv.Says(t, err, "does not parse")
}

func TestAWriterKeepsToItsHostsAndPaths(t *testing.T) {
	rs := mustRules(t, Config{Entries: shop, AnyMethod: true})
	for line, allowed := range map[string]bool{"DELETE /v1/items/1": true, "DELETE /admin": false, "DELETE /v1/../admin": false, "CONNECT a.test:443": false} {
		if _, err := rs.decide(parse(t, request(line)), "api.shop.test", 443); (err == nil) != allowed {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestHosts(t *testing.T) {
	rs := mustRules(t, Config{Entries: shop})
	for host, want := range map[string]bool{
		"api.shop.test:443": true, "API.shop.test.:80": true, "a.b.cdn.test:443": true, "files.shop.test:8443": true,
		"api.shop.test:8443": false, "files.shop.test:443": false, "cdn.test:443": false, "evilcdn.test:443": false,
		"api.shop.test.evil.test:443": false, "a.api.shop.test:443": false,
	} {
		name, port, _ := allow.Split(host)
		_, err := rs.decide(parse(t, request("GET /v1/items")), name, port)
		if (err == nil) != want {
			t.Errorf("%s: %v", host, err)
		}
	}
	if _, err := rs.decide(parse(t, request("GET /projects/shop%2Fapi")), "a.cdn.test", 443); err != nil {
		t.Errorf("an escaped slash, where no pattern decides: %v", err)
	}
}

func TestWhichAddressesArePublic(t *testing.T) {
	for _, address := range strings.Fields(`127.0.0.2 10.1.1.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255
		:: ::1 ::ffff:10.0.0.1 ::127.0.0.1 fd00::1 fe80::1%lo 64:ff9b::7f00:1 2002:7f00:1::`) {
		if publicOnly.check(netip.MustParseAddr(address)) == nil {
			t.Errorf("%s is taken for public", address)
		}
	}
	for _, address := range []string{"203.0.113.10", "2001:db8::1", "64:ff9b::cb00:710a"} {
		if err := publicOnly.check(netip.MustParseAddr(address)); err != nil {
			t.Errorf("%s: %v", address, err)
		}
	}
}

var shopReads = regexp.MustCompile(`^/v1/(search|tables/[^/]+/query)$`)

// FuzzRequestRules sends each request that the rules allow to a model of a careless
// server, which decodes twice, honours overrides and matches JSON keys in any case.
func FuzzRequestRules(f *testing.F) {
	for raw := range requests {
		f.Add(raw)
	}
	rs := mustRules(f, Config{Entries: shop})
	f.Fuzz(func(t *testing.T, raw string) {
		req, err := http.ReadRequest(bufio.NewReader(strings.NewReader(raw)))
		if err != nil {
			return
		}
		if _, err := rs.decide(req, "api.shop.test", 443); err != nil {
			return
		}
		where := req.URL.EscapedPath()
		for range 2 {
			if decoded, err := url.PathUnescape(where); err == nil {
				where = decoded
			}
		}
		where, _, _ = strings.Cut(strings.ReplaceAll(where, `\`, "/"), "?")
		where = path.Clean(regexp.MustCompile(`;[^/]*`).ReplaceAllString(where, ""))
		if where != "/graphql" && !strings.HasPrefix(where+"/", "/v1/") {
			t.Fatalf("it reaches %q", where)
		}
		if req.Header.Get("X-Http-Method-Override") != "" || req.URL.Query().Has("_method") {
			t.Fatal("its method is overridden")
		}
		documents := req.URL.Query()["query"]
		switch {
		case req.Method == "POST" && where == "/graphql":
			body, _ := io.ReadAll(req.Body)
			batch := make([]struct{ Query string }, 1)
			if json.Unmarshal(body, &batch[0]) != nil {
				_ = json.Unmarshal(body, &batch)
			}
			for _, one := range batch {
				documents = append(documents, one.Query)
			}
		case req.Method == "POST" && shopReads.MatchString(where):
			return
		case req.Method != "GET" && req.Method != "HEAD" && req.Method != "OPTIONS" || req.ContentLength != 0:
			t.Fatalf("it is a %s of %q, with a body of %d", req.Method, where, req.ContentLength)
		}
		for _, document := range documents {
			parsed, err := parser.ParseQuery(&ast.Source{Input: document})
			for i := 0; err == nil && i < len(parsed.Operations); i++ {
				if parsed.Operations[i].Operation != ast.Query {
					t.Fatalf("it runs %q", document)
				}
			}
		}
	})
}
