package secret

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
)

var (
	// As in PASSWORD = "x", 'password' => 'x' and "_authToken" "x".
	quotedSetting = lazy.Regexp(`([\w.-]+)(?:["']?\]?[ \t]*(?:=>|[=:])|["'][ \t])[ \t]*(?:"([^"\n]*)"|'([^'\n]*)')`)
	// As in define('DB_PASSWORD', 'x').
	definedSetting = lazy.Regexp(`["']([A-Z][A-Z0-9_]*)["'][ \t]*,\s*(?:"([^"\n]*)"|'([^'\n]*)')`)
	bareSetting    = lazy.Regexp(`(?m)^[ \t#-]*(?:export )?([\w.-]+)[ \t]*[=:][ \t]*([^\s"'].*)$`)
	yarnLogin      = lazy.Regexp(`(_auth\w*|_password)[ \t]+"?([^\s"]+)`)
	anyURL         = lazy.Regexp(`\w+://\S+`)
	// A computed value is a template's, a call, a table or a variable.
	computed = lazy.Regexp(`^(<%|[\[{(]|\$[{(]|\$[A-Za-z_]\w*$|[\w.]+[(\[].*[)\]],?$)`)
	// Bundler keeps a login under the name of its host. Its other keys with such a mark are these.
	bundlerHost    = lazy.Regexp(`^BUNDLE_\w+__`)
	bundlerSetting = lazy.Regexp(`^BUNDLE_(BUILD|MIRROR|LOCAL|GEM|PATH)__`)
)

// InSettings reports whether a file of settings, or some of its lines, may hold a credential. It
// need not parse: it may be in YAML, TOML, JSON or a language such as Python or PHP.
func InSettings(data []byte) bool {
	data, err := text.Decode(data)
	if err != nil {
		return true
	}
	for _, pattern := range []*lazy.Pattern{quotedSetting, definedSetting, bareSetting, yarnLogin} {
		for _, m := range pattern.FindAllSubmatchIndex(data, -1) {
			key := string(data[m[2]:m[3]])
			start, end := lastGroup(m)
			value := strings.TrimSpace(string(data[start:end]))
			isLogin := bundlerHost.MatchString(key) && !bundlerSetting.MatchString(key)
			if !computed.MatchString(value) && (isLogin || len(Find(key, value)) > 0) {
				return true
			}
		}
	}
	return knownToken.Match(data) || slices.ContainsFunc(anyURL.FindAllString(string(data), -1), hasSureSign)
}

var (
	envLine  = lazy.Regexp(`^(?:export +)?([A-Za-z_][\w.]*) *= *(.*)$`)
	plainURL = lazy.Regexp(`^[a-z]+://[a-z0-9.-]+(:[0-9]+)?(/([a-z_-]{0,20}|v?[0-9]{1,2}))*$`)
	prose    = lazy.Regexp(`^([A-Z]?[a-z']{1,15}[.,:]?( +|$))*$`)
)

// HarmlessEnv reports whether each of some lines of an env file is plainly no secret: blank, a
// comment in plain words, or a variable with a [Harmless] value or a bare URL. Doubt is no.
func HarmlessEnv(lines []byte) bool {
	for line := range strings.Lines(string(lines)) {
		line = strings.TrimSpace(line)
		isComment := strings.HasPrefix(line, "#")
		line = strings.TrimLeft(line, "# \t")
		m := envLine.FindStringSubmatch(line)
		if m == nil {
			isProse := isComment && prose.MatchString(line) && !mentionsSecret(wordsOf(line))
			if line != "" && !isProse {
				return false
			}
			continue
		}
		name := m[1]
		value := strings.Trim(m[2], `"'`)
		isBareURL := plainURL.MatchString(value) && len(Find(name, value)) == 0
		// The last line of a key in base64 reads as a name with no value.
		if looksRandom(name) || (!isBareURL && !Harmless(name, value)) {
			return false
		}
	}
	return true
}
