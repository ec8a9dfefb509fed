package workspace

import (
	"maps"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/secret"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

var (
	// Under these names even one word or number chooses code, or where a secret is sent.
	steeringName = lazy.Regexp(`(?i)host|server|domain|addr|endpoint|url|uri|proxy|port|site|instance|tenant` +
		`|path|dir|home|file|module|plugin|command|shell|opt|tls|ssl|verify|secure|^(ld|dyld|git|npm|uv|pip)_|^python|_env$`)
	// None of these can be a flag, another domain or a path that leads out of a folder.
	plainSetting = lazy.Regexp(`^(` + strings.Join([]string{
		``,
		`[A-Za-z0-9]+([_-][A-Za-z0-9]+)*`, // a word, or a name such as eu-west-1
		`[0-9]+\.[0-9]+`,
		`([a-z]{2}_[A-Z]{2}|C)\.(UTF-8|utf8)`,
		`(Africa|America|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific)(/[A-Z][A-Za-z_-]+){1,2}`,
	}, "|") + `)$`)
)

// SteeringValues returns what a server's entry takes from its env_file that can choose its code, or
// where its secrets go. That is all but a secret, which is renewed freely and is left out, and a plain
// value for a setting such as LOG_LEVEL or REGION. The result is nil if there is no env_file.
func (s Server) SteeringValues(root string) map[string]string {
	if s.EnvFile == "" {
		return nil
	}
	file, _ := launch.ReadEnvFile(root, s.EnvFile) // one that can't be read gives no value, and fails the start
	steering := map[string]string{}
	// key is the variable or the header that written is for, or "" for a part of the command or of an address.
	note := func(key, written string) {
		for _, r := range launch.References(written) {
			value, isInFile := file[r.Name]
			if !isInFile || strings.HasPrefix(r.Text, "${env:") {
				continue
			}
			standsAlone := key != "" && (written == r.Text || strings.EqualFold(written, "Bearer "+r.Text))
			names := []string{r.Name}
			if standsAlone {
				names = append(names, key)
			}
			if part, does := Steering(names, value, standsAlone); does {
				steering[r.Name] = part
			}
		}
	}
	for _, written := range slices.Concat(s.Process.Command, []string{s.URL, s.Process.Cwd}, s.Process.Files) {
		note("", written)
	}
	for _, table := range []map[string]string{s.Process.Env, s.Headers} {
		for _, key := range slices.Sorted(maps.Keys(table)) {
			note(key, table[key])
		}
	}
	return steering
}

// Steering returns what of a value can choose a server's code, or where its secrets go, and false
// if nothing can. names are those that it goes by. isSetting says that it is all of a variable or a header.
func Steering(names []string, value string, isSetting bool) (part string, does bool) {
	switch {
	case isSetting && !slices.ContainsFunc(names, steeringName.MatchString) && plainSetting.MatchString(value):
		return "", false
	case slices.ContainsFunc(names, secret.Named) && !steers(value):
		return "", false
	}
	return withoutSecrets(value), true
}

// steers reports whether a value under a secret's name is a flag, an address or a path instead.
func steers(value string) bool {
	isFlag := strings.HasPrefix(value, "--") && !strings.HasPrefix(value, "-----BEGIN")
	isPath := strings.Contains(value, "/") && len(secret.Find("secret", value)) == 0
	return isFlag || isPath || strings.Contains(value, "://")
}

// withoutSecrets leaves out the secrets in a value. One that only looks random stays if it is
// part of a host's name, since it then says where the rest is sent.
func withoutSecrets(value string) string {
	return secret.Replace(value, secret.Find("", value), func(s secret.Span) string {
		isHost := s.Key == "" && inHostName.MatchString(value[:s.Start]) && strings.Contains(value, ".")
		if isHost && !strings.HasPrefix(value, "eyJ") { // a JWT has dots too
			return value[s.Start:s.End]
		}
		return "…"
	})
}

var inHostName = lazy.Regexp(`(^|://)[^/?]*$`)

// SteeringDigest is what init records of a server's env_file.
func (s Server) SteeringDigest(root string) string {
	return rawjson.Digest("toolgrade env file v1", rawjson.ToDigest(s.SteeringValues(root)))
}
