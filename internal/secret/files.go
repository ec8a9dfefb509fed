package secret

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/tailscale/hujson"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
)

// InConfig reports whether a config file, in JSON with or without comments or in TOML, may hold
// a credential. A reference such as ${TOKEN} is none. A file that can't be parsed may hold one.
func InConfig(data []byte) bool {
	config := strings.TrimPrefix(string(data), "\uFEFF")
	if rawjson.NestsTooDeep(data) {
		return true
	}
	var tree any
	if standard, err := hujson.Standardize([]byte(config + "\n")); err == nil {
		if json.Unmarshal(standard, &tree) != nil {
			return true
		}
	} else if tomlfile.CheckLimits(config) != nil || toml.Unmarshal([]byte(config), &tree) != nil {
		return true
	}
	return inTree("", "", tree) || inComments(config)
}

var comment = lazy.Regexp(`(?m)(?:^|\s)(?://|#).*|(?s:\s/\*.*?\*/)`)

// inComments finds an entry that was commented out with its token.
func inComments(config string) bool {
	return slices.ContainsFunc(comment.FindAllString(config, -1), hasSureSign)
}

// InText reports whether a text that need not parse has a sure sign of a secret: a token of a
// known make, a password in a URL, or a value that is assigned to a secret's name.
func InText(data []byte) bool {
	data, err := text.Decode(data)
	return err != nil || hasSureSign(string(data))
}

func hasSureSign(s string) bool { return len(inside(spacedEquals.ReplaceAllString(s, "="), false)) > 0 }

var (
	spacedEquals = lazy.Regexp(` *= *`)
	plainHeader  = lazy.Regexp(`(?i)^(accept(-.*)?|content-type|user-agent|.*-version)$`)
	defaulted    = lazy.Regexp(`\$\{(?:env:)?(\w+):-([^}]+)\}`)
)

// PlainHeader reports whether a header is one that never has a credential, such as Accept.
func PlainHeader(name string) bool { return plainHeader.MatchString(name) }

// inTree searches a decoded value, which has a key in a table that itself has the key parent.
func inTree(parent, key string, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if inTree(key, name, member) {
				return true
			}
		}
	case []map[string]any:
		return slices.ContainsFunc(value, func(table map[string]any) bool { return inTree(parent, key, table) })
	case []any:
		before := ""
		for _, element := range value {
			word, isWord := element.(string)
			if isWord && (len(FindInWord(before, word)) > 0 || inDefaults(word)) {
				return true
			}
			if !isWord && inTree(parent, key, element) {
				return true
			}
			before = word
		}
	case string:
		if parent == "env_http_headers" { // Codex's table of variables' names
			return false
		}
		isHeader := strings.HasSuffix(strings.ToLower(parent), "headers") && !PlainHeader(key)
		written := authScheme.ReplaceAllString(reference.ReplaceAllString(value, ""), "")
		if isHeader && !Harmless(key, written) {
			return true
		}
		return len(Find(key, value)) > 0 || inDefaults(value)
	}
	return false
}

// inDefaults finds a secret that is the default of a reference, as in ${TOKEN:-…}.
func inDefaults(value string) bool {
	return slices.ContainsFunc(defaulted.FindAllStringSubmatch(value, -1), func(m []string) bool {
		return len(Find(m[1], m[2])) > 0
	})
}

var gitSetting = lazy.Regexp(`^\s*(?:\[[^\]]*\])?[\s#;]*([A-Za-z][\w-]*)\s*=\s*(.*?)\s*$`)

// InGitConfig reports whether a git config, or one line of it, may hold a credential: in a URL,
// in an extra header, in a helper's command, or under a key such as password. It follows no include.
func InGitConfig(data []byte) bool {
	for line := range strings.Lines(string(data)) {
		if len(inside(line, false)) > 0 {
			return true
		}
		m := gitSetting.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		key := strings.ToLower(m[1])
		value := strings.Trim(m[2], `"`)
		switch {
		case key == "extraheader" && value != "":
			return true
		case key == "helper" && helperPassword.MatchString(value):
			return true
		case key == "signingkey" || key == "cookiefile": // these name one
		case (Named(m[1]) || key == "smtppass") && len(Find("password", value)) > 0:
			return true
		}
	}
	return false
}

var helperPassword = lazy.Regexp(`password=[^\s$"'\\` + "`]")
