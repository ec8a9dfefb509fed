package secret

import "slices"

var (
	// A program fails on a placeholder in one of these, as the JVM does in JAVA_TOOL_OPTIONS.
	optionEndings = []string{"options", "opts", "flags"}
	// One of these chooses an account or a place, and its value is a name such as prod-eu.
	choiceEndings = []string{"profile", "region", "zone", "env", "environment", "stage", "context", "namespace", "cluster"}
)

// Inheritable reports whether a confined server may have a variable that no one chose to give it.
// That is so if it is [Harmless] or a bare address, or if its name is for options, a choice or an
// identifier and no secret shows in it.
func Inheritable(name, value string) bool {
	words := wordsOf(name)
	if len(words) == 0 || len(Find(name, value)) > 0 {
		return false
	}
	last := words[len(words)-1]
	isExplained := slices.Contains(optionEndings, last) || slices.Contains(choiceEndings, last) || namesAnIdentifier(name)
	return isExplained || isPlainSetting(name, value)
}
