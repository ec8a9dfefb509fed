package egress_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// get returns a response's status, its range, its encoding and its body. Headers come in pairs.
func (x *tool) get(path string, headers ...string) (head, body string) {
	req, err := http.NewRequestWithContext(x.t.Context(), http.MethodGet, "https://api.shop.test"+path, nil)
	testenv.OK(x.t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := x.Do(req)
	testenv.OK(x.t, err)
	return summary(x.t, res)
}

func summary(t *testing.T, res *http.Response) (head, body string) {
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	testenv.OK(t, err)
	return fmt.Sprintln(res.StatusCode, res.Header.Get("Content-Range"), res.Header.Get("Content-Encoding")), string(data)
}

func TestARangeGivesTheSameBytesAsDirectly(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		var object strings.Builder
		for n := range 200 {
			fmt.Fprintf(&object, "%04d,", n)
		}
		serve := func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Range") == "0-1" {
				w.Header().Set("Content-Range", "0-1/9")
				w.WriteHeader(http.StatusPartialContent)
				fmt.Fprint(w, `[{"id": 0}, {"id": 1}]`)
				return
			}
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(object.String()))
		}
		i.ServeHTTP(serve)
		x, placeholder := newToolWithToken(t)
		for _, asked := range strings.Fields(`0-1 bytes=0-0 bytes=0-20 bytes=3-9 bytes=500-599 bytes=990-2000 bytes=0- bytes=999-
			bytes=-1 bytes=-990 bytes=-5000 bytes=1000- bytes=1010-1020 bytes=5000-`) {
			req, direct := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
			req.Header.Set("Range", asked)
			serve(direct, req)
			wantHead, wantBody := summary(t, direct.Result())
			head, body := x.get("/", "Authorization", placeholder, "Range", asked)
			if head != wantHead || (body != wantBody && direct.Code != http.StatusRequestedRangeNotSatisfiable) {
				t.Errorf("%s: got %s%q, want %s%q", asked, head, body, wantHead, wantBody)
			}
		}
	})
}

func TestNoRangeGivesAPieceOfASecret(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		// Each escaped echo is longer than its placeholder, which must not pull the next into a part.
		padding := strings.Repeat(".", 50)
		echo := padding + strings.Repeat(strings.ReplaceAll(token, "/", `\/`), 3) + token + padding
		i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/lenient" {
				w.WriteHeader(http.StatusPartialContent)
				fmt.Fprint(w, token[:10])
				return
			}
			if other := r.Header.Get("Part"); other != "" {
				r.Header.Set("Range", other)
			}
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(echo))
		})
		x, placeholder := newToolWithToken(t)
		var pieces string
		for from := 0; from < len(echo); from += 7 {
			_, piece := x.get("/", "Authorization", placeholder, "Range", fmt.Sprintf("bytes=%d-%d", from, from+6))
			pieces += piece
		}
		if want := padding + strings.Repeat(placeholder+"x", 3) + placeholder + padding; pieces != want {
			t.Errorf("the pieces make %s", pieces)
		}
		for _, c := range [][3]string{
			{"/", "Range", "bytes=50-56,60-66"}, {"/", "Part", "bytes=0-30"}, {"/", "Part", "bytes=55-"}, {"/lenient", "Range", "0-9"},
		} {
			if _, body := x.get(c[0], "Authorization", placeholder, c[1], c[2]); !strings.Contains(body, "secrets can't be taken out") {
				t.Errorf("%q gives %s", c, body)
			}
		}
	})
}

func packed(name, content string) string {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	z.Name = name
	fmt.Fprint(z, content)
	z.Close()
	return out.String()
}

func TestAStoredObjectStaysPackedUnlessItHasASecret(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		objects := map[string]string{
			"/clean":  packed("a", strings.Repeat("tea ", 100)),
			"/inside": packed("a", strings.Repeat(token, 100)),
			"/name":   packed(token, "tea"),
			"/large":  strings.Repeat(packed("", ""), 500_000),
		}
		i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			w.Header().Set("Content-Length", strconv.Itoa(len(objects[r.URL.Path])))
			fmt.Fprint(w, objects[r.URL.Path])
		})
		x, placeholder := newToolWithToken(t)
		plain := newTool(t, egress.Config{Entries: []allow.Entry{{Host: "api.shop.test"}}})
		for _, accepted := range [][]string{nil, {"Accept-Encoding", "br, gzip"}} {
			for _, x := range []*tool{x, plain} {
				if head, body := x.get("/clean", accepted...); body != objects["/clean"] || !strings.Contains(head, "gzip") {
					t.Errorf("with %q: %s%q", accepted, head, body)
				}
			}
			for path, want := range map[string]string{"/inside": placeholder, "/name": "tea", "/large": "limit of 8 MiB"} {
				head, body := x.get(path, accepted...)
				if !strings.Contains(body, want) || strings.Contains(body, token) || strings.Contains(head, "gzip") {
					t.Errorf("%s: %s%.200q", path, head, body)
				}
			}
		}
	})
}
