package words

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// These match only ASCII: to fold other letters would make one name of two, as of the Kelvin sign and K.
var (
	mailAddress = lazy.Regexp(`^[A-Za-z0-9._%+'-]+@([A-Za-z0-9-]+\.)+[A-Za-z]+$`)
	webAddress  = lazy.Regexp(`^([Hh][Tt][Tt][Pp][Ss]?://)?((?:[A-Za-z0-9-]+\.)+[A-Za-z]+)(:[0-9]+)?(/.*)?$`)
)

// webEndings are the last labels that mark a bare name as a site's. Many others are also how a
// file's name ends, and whoever owns the domain setup.py must gain nothing when a user names that file.
var webEndings = []string{"com", "org", "net", "edu", "gov", "io", "test"}

// A site is a word that is a web address.
type site struct {
	scheme string // "http://", "https://" or ""
	rest   string // with the host in lower case, and with no path if that is only "/"
	plain  bool   // it is clearly a web address even with no scheme
}

func siteOf(word string) (s site, ok bool) {
	if !strings.Contains(word, ".") {
		return site{}, false
	}
	m := webAddress.FindStringSubmatch(word)
	if m == nil {
		return site{}, false
	}
	host, port, path := strings.ToLower(m[2]), m[3], m[4]
	if path == "/" {
		path = ""
	}
	ending := host[strings.LastIndex(host, ".")+1:]
	s = site{
		scheme: strings.ToLower(m[1]),
		rest:   host + port + path,
		plain:  path != "" || strings.HasPrefix(host, "www.") || slices.Contains(webEndings, ending),
	}
	return s, s.plain || s.scheme != ""
}

// canonical returns the form in which a word is hashed. Letter case is kept wherever it may matter.
func canonical(word string) string {
	if s, ok := siteOf(word); ok {
		return s.scheme + s.rest
	}
	if strings.Contains(word, "@") && mailAddress.MatchString(word) {
		return strings.ToLower(word)
	}
	return word
}

// spellings returns the canonical words of a message that count as this one. A scheme may be
// missing on one side, but http never stands for https.
func spellings(word string) []string {
	s, ok := siteOf(word)
	switch {
	case !ok || !s.plain:
		return []string{canonical(word)}
	case s.scheme == "":
		return []string{s.rest, "https://" + s.rest, "http://" + s.rest}
	}
	return []string{s.rest, s.scheme + s.rest}
}
