package egress_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/test/island"
)

// newToolWithToken returns a reader of api.shop.test, and its placeholder for the token.
func newToolWithToken(t *testing.T) (*tool, string) {
	secret := egress.NewSecret(token)
	return newTool(t, egress.Config{
		Secrets: map[string][]egress.Secret{"TOKEN": {secret}},
		Entries: []allow.Entry{{Host: "api.shop.test", Secrets: []string{"TOKEN"}}},
	}), secret.Placeholder
}

// Web frameworks send some headers back cut short or in another letter case, where no scrubber finds a secret.
func TestASecretGoesOnlyIntoAHeaderForCredentials(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
			got := r.Header.Get(r.URL.Query().Get("header"))
			i.Note("with %s", got)
			fmt.Fprintf(w, "%.20s", got)
		})
		x, placeholder := newToolWithToken(t)
		basic := "Basic " + base64.StdEncoding.EncodeToString([]byte(placeholder))
		for _, name := range []string{"X-Request-Id", "Origin", "Accept", "Access-Control-Request-Headers", "Idempotency-Key", "X-Api-Version"} {
			for _, value := range []string{placeholder, basic} {
				sees := x.do("GET", "https://api.shop.test/?header="+name, name, value)
				if arrived := requestsOn(i); arrived != nil || !strings.Contains(sees, "403") || !strings.Contains(x.lastRefusal(), name) {
					t.Errorf("%s: %q arrived, and the tool sees %s", name, arrived, sees)
				}
			}
		}
		for _, name := range []string{"Authorization", "Cookie", "X-Api-Key", "Apikey", "Private-Token", "X-Auth-Email", "Client-Secret"} {
			x.do("GET", "https://api.shop.test/?header="+name, name, placeholder)
			if !i.Has("with " + token) {
				t.Errorf("%s: %q arrived", name, i.Take())
			}
			i.Take()
		}
	})
}

// A service may show a request's headers to a later request, as a log does.
func TestBasicCredentialsAreTakenOutOfLaterResponses(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		log := make(chan string, 1)
		i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/log" {
				fmt.Fprint(w, <-log)
				return
			}
			log <- r.Header.Get("Authorization")
		})
		x, placeholder := newToolWithToken(t)
		for _, user := range []string{"", "a", "ab"} { // each puts the token at another place in a group of three bytes
			encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(user + ":" + s + "!")) }
			x.do("GET", "https://api.shop.test/", "Authorization", "Basic "+encode(placeholder))
			if sees := x.do("GET", "https://api.shop.test/log"); !strings.Contains(sees, "Basic ") || strings.Contains(sees, encode(token)[8:20]) {
				t.Errorf("as %q, the tool sees %s", user, sees)
			}
		}
	})
}
