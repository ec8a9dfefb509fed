package secret

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

var (
	// A program fails on a placeholder in one of these, as the JVM does in JAVA_TOOL_OPTIONS.
	optionEndings = []string{"options", "opts", "flags"}
	// One of these chooses an account or a place, and its value is a name such as prod-eu.
	choiceEndings = []string{"profile", "region", "zone", "env", "environment", "stage", "context", "namespace", "cluster"}
	// So does one of these, also where it is run together with what comes before it, as in PGDATABASE.
	nameEndings = strings.Fields("name host user database schema account tenant org project team bucket")
)

// plainName is a few short words, such as my_app_dev, db-1.shop.test or Acme Corp.
var plainName = lazy.Regexp(`^[A-Z]?[a-z]{1,12}[0-9]{0,3}([_. -]([A-Z]?[a-z]{1,12}[0-9]{0,3}|[0-9]{1,4})){0,5}$`)

// Inheritable reports whether a confined process may have a variable that no one chose to give it.
// That is so if it is a list of plain settings, or if its name is for options, a choice, a
// name or an identifier and no secret shows in it.
func Inheritable(name, value string) bool {
	words := wordsOf(name)
	if len(words) == 0 {
		return false
	}
	last := words[len(words)-1]
	isChoice := slices.Contains(choiceEndings, last) && !mentionsSecret(words)
	// A choice may be an id, which looks random.
	counts := func(s Span) bool { return !s.ByLook || !isChoice }
	if slices.ContainsFunc(Find(name, value), counts) {
		return false
	}
	isExplained := slices.Contains(optionEndings, last) || isChoice || namesAnIdentifier(name)
	endsIn := func(ending string) bool { return strings.HasSuffix(last, ending) }
	isName := slices.ContainsFunc(nameEndings, endsIn) && !mentionsSecret(words) && plainName.MatchString(value)
	isDoubtful := func(item string) bool { return !isPlainItem(name, strings.TrimSpace(item)) }
	return isExplained || isName || !slices.ContainsFunc(strings.Split(value, ","), isDoubtful)
}

var (
	// shortName is too short for a passphrase, or is a host's: shop_dev, api.shop.test or *.shop.test.
	shortName = lazy.Regexp(`^([a-z]{1,12}[_-][a-z]{1,12}|(\*|[a-z]{1,12})(\.[a-z]{1,12}){1,4})$`)
	// addressAndName is a URL with no login and no query, whose path is one name.
	addressAndName = lazy.Regexp(`^([a-z+]+)(://[a-z0-9.:-]+)/([\w-]+)$`)
)

// isPlainItem is [isPlainSetting], and also takes a short name, and the address of a database.
func isPlainItem(name, item string) bool {
	switch m := addressAndName.FindStringSubmatch(item); {
	case isPlainSetting(name, item):
		return true
	case hintsAtSecret(name):
		return false
	case m != nil:
		return isPlainSetting(name, "url"+m[2]) && isPlainItem(name, m[3])
	}
	return shortName.MatchString(item)
}
