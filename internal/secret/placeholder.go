package secret

import (
	"crypto/rand"
	"strings"
	"unicode"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

var (
	// A token's make is public, and so are the first two parts of a JWT, which open nothing without the third.
	publicStart = lazy.Regexp(`^(gh[pousr]_|github_pat_|glpat-|glsa_|xox[a-z]-|xapp-|ntn_|secret_|lin_api_|hf_|npm_` +
		`|sk-(ant-(api[0-9]+-)?|proj-)?|[sr]k_(live|test)_|sbp_|sntry[su]_|figd_|tvly-|pplx-|fc-|AIza|AKIA|ASIA` +
		`|eyJ[\w-]+\.[\w-]+\.)`)
	// A program can check these for their alphabet, so they can't have a word in them.
	narrowAlphabet = lazy.Regexp(`^([0-9a-f-]{16,}|[0-9A-Z]{16,}|[0-9A-F-]{16,}|[0-9]+:[\w-]{30,})$`)
)

// Placeholder returns a new stand-in for a secret, which passes the checks that a program makes
// of a token as it starts: it has the same make, the same alphabet and, unless the secret is
// short, the same length. It tells nothing else of the secret.
func Placeholder(value string) string {
	const word = "placeholder"
	const leastRandom = 8 // so that no two are alike
	start := publicStart.FindString(value)
	rest := value[len(start):]
	if narrowAlphabet.MatchString(rest) {
		isHex := strings.Trim(rest, "0123456789ABCDEFabcdef-") == ""
		hasLower := strings.ContainsFunc(rest, unicode.IsLower)
		id, _, hasID := strings.Cut(rest, ":")
		switch {
		case hasID:
			return start + randomLike(id, "123456789") + ":" + Placeholder(rest[len(id)+1:])
		case strings.Trim(rest, "0123456789-") == "":
			return start + randomLike(rest, "123456789")
		case isHex && hasLower:
			return start + randomLike(rest, "0123456789abcdef")
		case isHex:
			return start + randomLike(rest, "0123456789ABCDEF")
		}
		return start + randomLike(rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567")
	}
	filler := strings.Repeat("x", max(len(rest)-len(word), leastRandom))
	return start + word + randomLike(filler, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567")
}

// randomLike returns random letters of an alphabet, as many as the model has, with its hyphens.
func randomLike(model, alphabet string) string {
	out := make([]byte, len(model))
	rand.Read(out)
	for i := range out {
		out[i] = alphabet[int(out[i])%len(alphabet)]
		if model[i] == '-' {
			out[i] = '-'
		}
	}
	return string(out)
}
