package mcptest

import (
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Shop answers for remote.test as [SDK], and for every other host as an API that wants the token.
func Shop(token string) http.HandlerFunc {
	options := &mcp.StreamableHTTPOptions{DisableLocalhostProtection: true}
	remote := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return SDK() }, options)
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Host == "remote.test":
			remote.ServeHTTP(w, r)
		case r.Header.Get("Authorization") == "Bearer "+token:
			fmt.Fprint(w, "tea and coffee")
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
}
