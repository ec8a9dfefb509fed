// Package secret is the one place that judges whether a name and a value may be a secret.
//
// There are two questions. [Harmless] is for a value that no one chose to give to a tool, such as
// an inherited variable: it says yes only where that is plain. [Find] is for a value that a tool was
// given and needs: it returns the parts to withhold, so that a query, a list or the rest of a URL
// arrives as it is.
//
// [Placeholder] makes what a process holds in a secret's place, and a [Scrubber] takes known secrets out of a text.
//
// Both questions are answered by names and shapes. Find misses a secret that reads like ordinary text,
// under a name that does not suggest one.
package secret

import (
	"slices"
	"strings"
	"unicode"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// plainValue matches a path, a number or a short word.
var plainValue = lazy.Regexp(`^(` + strings.Join([]string{
	``,
	`-?[0-9]{1,6}(\.[0-9]{1,6}){0,3}`, // a number or a version
	`[A-Z]?[a-z]{1,12}|[A-Z]{1,8}`,    // a word
	`[a-z]{2}(-[a-z]+){1,2}-[0-9]|[a-z]+-[a-z]+[0-9]`,       // a cloud's region
	`([a-z]{2}_[A-Z]{2}|C)(\.[A-Za-z]+-?[0-9]+)?`,           // a locale
	`[A-Z][a-z]+/[A-Z][A-Za-z_]+`,                           // a time zone
	`(localhost|[0-9]{1,3}(\.[0-9]{1,3}){3})(:[0-9]{1,5})?`, // an address
}, "|") + `)$`)

// Harmless reports whether a value is plainly no secret: a path, a list of paths, a number or a
// short word, under a name that does not suggest a secret. Doubt is no.
func Harmless(name, value string) bool {
	if len(find(name, value)) > 0 {
		return false
	}
	notAPath := func(part string) bool { return part != "" && !isPath(part) }
	return plainValue.MatchString(value) || isPath(value) || !slices.ContainsFunc(strings.Split(value, ":"), notAPath)
}

var pathShape = lazy.Regexp(`^(~|\.{1,2}|((~|\.{1,2}|[A-Z]:)?[/\\][\pL\pN_ .@+~/\\-]*))$`)

var topFolder = lazy.Regexp(`^/[A-Z]?[a-z]{2,}/`)

// isPath reports whether a value is spelled as a path. Base64 may begin with a slash too.
func isPath(value string) bool {
	mayBeBase64 := len(value) >= 20 && !strings.ContainsAny(value, " .-_") && changesOften(value)
	return pathShape.MatchString(value) && (!mayBeBase64 || topFolder.MatchString(value))
}

// These are the words of names, in lower case.
var (
	// A word that has one of these in it suggests a secret, as in PGPASSWORD.
	secretStem = lazy.Regexp(`token($|s$)|secret($|s$|key)|passw|passphrase|passcode|credential|cookie|bearer` +
		`|authorization|signature|(api|access|private|auth|master|license|app)key`)
	// These suggest one only as whole words.
	secretWords = strings.Fields("key keys pass pw pwd auth pat sig pin jwt creds salt otp mnemonic")
	// A key of one of these kinds opens nothing.
	publicKeys = strings.Fields(`project space issue board team partition sort primary foreign row range hash cache
		object idempotency group field lookup order index public pub publishable host routing`)
	// A name that ends in one of these is for something about a secret, such as where it is kept.
	aboutEndings = strings.Fields(`file path dir url uri endpoint host port mode type method scheme provider name
		user username email domain id ttl limit count length size budget timeout expiry enabled disabled required
		header prefix scope scopes region version env var sock helper command format algorithm issuer audience`)
	// A name that begins with one of these is for a switch or a bound.
	aboutBeginnings = strings.Fields("use no enable disable skip require allow max min num")
	// A name that ends in one of these is for an identifier, which looks random and is public.
	identifierEndings = strings.Fields(`id ids uuid guid sha sha1 sha256 commit rev revision ref digest checksum
		hash version tenant account project org workspace database page folder bucket model branch tag arn`)
)

var nameWord = lazy.Regexp(`[A-Z]?[a-z]+[0-9]*|[A-Z]+[0-9]*`)

// wordsOf splits API_KEY, --api-key and apiKey alike.
func wordsOf(name string) []string {
	words := nameWord.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

func mentionsSecret(words []string) bool {
	for i, word := range words {
		word = strings.TrimRight(word, "0123456789")
		isKey := word == "key" || word == "keys"
		if isKey && i > 0 && slices.Contains(publicKeys, words[i-1]) {
			continue
		}
		if secretStem.MatchString(word) || slices.Contains(secretWords, word) {
			return true
		}
	}
	return false
}

// Named reports whether the name of a variable, a flag, a header or a field suggests that its value is a secret.
func Named(name string) bool {
	words := wordsOf(name)
	if !mentionsSecret(words) || name == "PWD" {
		return false
	}
	return !slices.Contains(aboutEndings, words[len(words)-1]) && !slices.Contains(aboutBeginnings, words[0])
}

// hintsAtSecret reports whether a name that is not [Named] still says that what looks random in its value is a secret.
func hintsAtSecret(name string) bool {
	words := wordsOf(name)
	isHint := func(word string) bool { return slices.Contains(hintWords, word) }
	return mentionsSecret(words) || slices.ContainsFunc(words, isHint)
}

var hintWords = strings.Fields("session sid hook webhook dsn seed")

// namesAnIdentifier reports whether a value that looks random is, by its name, a public one.
func namesAnIdentifier(name string) bool {
	words := wordsOf(name)
	if len(words) == 0 || mentionsSecret(words) || slices.Contains(words, "session") {
		return false
	}
	last := words[len(words)-1]
	isPublicKey := last == "key" // of a kind that mentionsSecret has passed over
	return isPublicKey || slices.Contains(identifierEndings, last)
}

// settings are values that switch something, whatever their name, as in AUTH=none.
var settings = strings.Fields(`true false yes no on off 0 1 none null auto default enabled disabled required optional
	basic bearer digest oauth oauth2 oidc token apikey iam include omit`)

func isSetting(value string) bool { return slices.Contains(settings, strings.ToLower(value)) }

// changesOften reports whether a text goes between digits, small letters and capitals more
// often than words and numbers that were put together do.
func changesOften(text string) bool {
	changes := 0
	var last rune
	for _, r := range text {
		entersOrLeavesDigits := unicode.IsDigit(r) != unicode.IsDigit(last)
		beginsCapitals := unicode.IsUpper(r) && unicode.IsLower(last)
		if isAlphanumeric(r) && isAlphanumeric(last) && (entersOrLeavesDigits || beginsCapitals) {
			changes++
		}
		last = r
	}
	if strings.ContainsAny(text, "0123456789") {
		return changes >= 4 && changes*6 >= len(text)
	}
	return changes*4 >= len(text)
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

var ordinaryText = lazy.Regexp(`^(.{0,5}|[A-Za-z][a-z]{1,7}|[A-Z]{1,8}|[0-9]{1,8})$`)

// Distinct reports whether a secret can be told from other text wherever it occurs. A password
// such as "admin" can't: to take it out of an answer would change other words too.
func Distinct(value string) bool { return !ordinaryText.MatchString(value) }
