package secret

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// strongKeys are the kinds of key that open something, whatever the value looks like.
var strongKeys = strings.Fields(`api access private priv signing sign master license licence app application admin root
	encryption encrypt enc decryption crypto cipher aes hmac rsa ssh gpg pgp tls ssl client consumer service account
	subscription shared session security deploy recovery unseal activation webhook write wifi psk`)

// onlySaysKey reports whether a name suggests a secret by nothing but the word "key", which
// an issue, an object in a bucket and a row have too.
func onlySaysKey(name string) bool {
	others := slices.DeleteFunc(wordsOf(name), func(word string) bool { return word == "key" || word == "keys" })
	isStrong := func(word string) bool { return slices.Contains(strongKeys, word) }
	return Named(name) && !mentionsSecret(others) && !slices.ContainsFunc(others, isStrong)
}

var (
	issueKey = lazy.Regexp(`^[A-Z][A-Z0-9]{1,9}-[0-9]{1,6}$`)
	// Base64 has no dot, and a JWT has no slash.
	fileInFolder = lazy.Regexp(`^[\w.=@ -]+(/[\w.=@ -]+)+\.[a-z][a-z0-9]{1,7}$`)
	labelPart    = lazy.Regexp(`^([A-Z]?[a-z]{1,12}[0-9]?|[0-9]{1,6})$`)
)

// isLabel reports whether a value names something, as SHOP-123, created_at and reports/q1.csv do, and so
// is no credential that a service would issue. One long word, or more than three, may be a password.
func isLabel(value string) bool {
	const mostWords = 3
	switch {
	case knownToken.MatchString(value) || publicStart.MatchString(value):
		return false
	case !Distinct(value) || issueKey.MatchString(value) || fileInFolder.MatchString(value):
		return true
	}
	parts := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune("-_.:/,", r) })
	isOdd := func(part string) bool { return !labelPart.MatchString(part) }
	if len(parts) < 2 || slices.ContainsFunc(parts, isOdd) || mentionsSecret(wordsOf(value)) {
		return false
	}
	return len(parts) <= mostWords || strings.ContainsAny(value, "/:,")
}

// isRelativePath reports whether a value is a file's path in plain words, which is none under any name.
func isRelativePath(value string) bool {
	return relativeFile.MatchString(value) || (fileInFolder.MatchString(value) && !changesOften(value))
}
