package secret

import (
	"slices"
	"strings"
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
var plainName = lazy(`^[A-Z]?[a-z]{1,12}[0-9]{0,3}([_. -]([A-Z]?[a-z]{1,12}[0-9]{0,3}|[0-9]{1,4})){0,5}$`)

// Inheritable reports whether a confined server may have a variable that no one chose to give it.
// That is so if it is [Harmless] or a bare address, or if its name is for options, a choice, a
// name or an identifier and no secret shows in it.
func Inheritable(name, value string) bool {
	words := wordsOf(name)
	if len(words) == 0 || len(Find(name, value)) > 0 {
		return false
	}
	last := words[len(words)-1]
	isExplained := slices.Contains(optionEndings, last) || slices.Contains(choiceEndings, last) || namesAnIdentifier(name)
	endsIn := func(ending string) bool { return strings.HasSuffix(last, ending) }
	isName := slices.ContainsFunc(nameEndings, endsIn) && !mentionsSecret(words) && plainName().MatchString(value)
	return isExplained || isName || isPlainSetting(name, value)
}
