package toolname

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/toolgrade/toolgrade/internal/text"
)

const (
	maxAlias    = 64
	aliasDigits = 10 // of the hash that ends an alias
)

// Alias returns the name to offer a model for a tool. It fits [A-Za-z0-9_-]{1,64}, and
// is name where that fits. Otherwise it ends in a hash of name.
func Alias(name string) string {
	fit := fitted(name)
	if fit == name && len(name) <= maxAlias {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("_%x", sum[:aliasDigits/2])
	return fit[:min(len(fit), maxAlias-len(suffix))] + suffix
}

// fitted puts an underscore in place of each character that an alias can't have.
func fitted(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9', r == '-':
			return r
		}
		return '_'
	}, name)
}

// aliasStem returns what comes before the hash, if called has the shape of an alias.
func aliasStem(called string) (stem string, isAlias bool) {
	at := len(called) - aliasDigits - 1
	if at < 1 || len(called) > maxAlias {
		return "", false
	}
	if called[at] != '_' || strings.Trim(called[at+1:], "0123456789abcdef") != "" {
		return "", false
	}
	return called[:at], fitted(called) == called
}

// Covers reports whether pattern matches every tool that called can mean. called is a
// name, an alias, or a pattern such as "server__*". Where it can't tell, it is false.
func Covers(pattern, called string) bool {
	stem, isAlias := aliasStem(called)
	if !isAlias {
		return text.Match(pattern, called) // only a * of the pattern's can match one of called's
	}
	// The pattern may spell out the characters that the alias lost, which the hash confirms.
	head, _, _ := strings.Cut(pattern, "*")
	guess := head + stem[min(len(fitted(head)), len(stem)):]
	if guess != called && Alias(guess) == called {
		return text.Match(pattern, guess)
	}
	// Otherwise only the server's name is sure: any later underscore may stand for another character.
	server, local := Split(stem)
	return text.Match(pattern, Join(server, strings.ReplaceAll(local, "_", "*")+"*"))
}

// Overlaps reports whether pattern may match a tool that called can mean, with called
// as for [Covers]. Where it can't tell, it is true.
func Overlaps(pattern, called string) bool {
	if text.Match(pattern, called) {
		return true
	}
	head, _, wild := strings.Cut(pattern, "*")
	known, _, open := strings.Cut(called, "*")
	if stem, isAlias := aliasStem(called); isAlias {
		if !wild {
			return Alias(pattern) == called
		}
		head, known, open = fitted(head), stem, true
	}
	if !open {
		return false
	}
	if strings.HasPrefix(head, known) {
		return true
	}
	return wild && strings.HasPrefix(known, head)
}
