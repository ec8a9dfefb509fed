package oauth

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

const authenticate = "WWW-Authenticate"

// findResource returns the name that a server's metadata gives it, and the address of that metadata,
// or nil if it has none that covers the endpoint.
//
// Many servers name their origin there, or add a slash. The SDK passes over metadata that does not
// have the very name that it was given, and does not say which it saw, so each is tried. It makes
// the requests, since it keeps a public server from sending them to a private address.
func findResource(
	ctx context.Context, client *http.Client, endpoint *url.URL, refusal http.Header,
) (resource *url.URL, metadata string) {
	for _, metadata := range metadataURLs(endpoint, refusal) {
		for _, name := range coveringNames(endpoint) {
			_, err := oauthex.GetProtectedResourceMetadata(ctx, metadata, name, client)
			if err == nil {
				resource, _ = url.Parse(name) // it is the start of a URL that has parsed
				return resource, metadata
			}
			if _, isUnreachable := errors.AsType[*url.Error](err); isUnreachable {
				break
			}
		}
	}
	return nil, ""
}

// metadataURLs returns where the specification says to look, in its order.
func metadataURLs(endpoint *url.URL, refusal http.Header) (urls []string) {
	challenges, _ := oauthex.ParseWWWAuthenticate(refusal.Values(authenticate)) // the SDK reports a malformed one
	for _, c := range challenges {
		if named := c.Params["resource_metadata"]; named != "" {
			urls = append(urls, named)
			break
		}
	}
	root := originOf(endpoint) + "/.well-known/oauth-protected-resource"
	return slices.Compact(append(urls, root+endpoint.EscapedPath(), root))
}

// coveringNames returns the endpoint and each path above it, with and without a last slash. None is
// on another origin or beside the endpoint, so a server can't ask for a token that is meant for another.
func coveringNames(endpoint *url.URL) []string {
	names := []string{endpoint.String()}
	segments := strings.Split(strings.TrimSuffix(endpoint.EscapedPath(), "/"), "/")
	for n := len(segments); n > 0; n-- {
		name := originOf(endpoint) + strings.Join(segments[:n], "/")
		names = append(names, name, name+"/")
	}
	return slices.Compact(names)
}

func originOf(u *url.URL) string { return u.Scheme + "://" + u.Host }
