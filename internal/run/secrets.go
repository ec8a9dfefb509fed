package run

import (
	"regexp"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A masking swaps the secrets that a recipe's egress names for placeholders. It goes by
// variable, and not by key of env: a token that the command or another key also mentions
// would otherwise reach the process that way.
type masking struct {
	byKey     map[string][]egress.Secret // for the proxy
	variables map[string]masked          // of the host's environment
	literals  map[string]string          // keys of env whose secret is written out, with what they get instead
}

// A masked is a value with placeholders in it.
type masked struct {
	text    string
	secrets []egress.Secret
}

func maskSecrets(spec launch.Process, vars *launch.Vars) (masking, error) {
	m := masking{
		byKey:     map[string][]egress.Secret{},
		variables: map[string]masked{},
		literals:  map[string]string{},
	}
	for _, entry := range spec.Egress {
		for _, key := range entry.Secrets {
			if err := m.add(key, spec.Env[key], vars); err != nil {
				return masking{}, err
			}
		}
	}
	return m, nil
}

func (m masking) add(key, written string, vars *launch.Vars) error {
	if _, done := m.byKey[key]; done {
		return nil
	}
	m.byKey[key] = nil
	references := launch.References(written)
	if len(references) == 0 {
		value, err := mask(key, written, vars)
		m.byKey[key], m.literals[key] = value.secrets, value.text
		return err
	}
	for _, r := range references {
		value, known := m.variables[r.Name]
		if !known {
			var err error
			value, err = mask(r.Name, r.Text, vars)
			if err != nil {
				return err
			}
			m.variables[r.Name] = value
		}
		m.byKey[key] = append(m.byKey[key], value.secrets...)
	}
	return nil
}

// texts returns what each masked variable expands to. One that is empty stays so.
func (m masking) texts() map[string]string {
	texts := map[string]string{}
	for name, value := range m.variables {
		if len(value.secrets) > 0 {
			texts[name] = value.text
		}
	}
	return texts
}

// files returns where a process could read the masked values. envFile may be "".
func (m masking) files(envFile string) (written []string) {
	if envFile != "" && len(m.variables) > 0 {
		written = append(written, envFile)
	}
	if len(m.literals) > 0 {
		written = append(written, workspace.File)
	}
	return written
}

var (
	authScheme  = regexp.MustCompile(`(?i)^(bearer|basic|token) +`)
	plainHeader = regexp.MustCompile(`(?i)^(accept|content-type|user-agent|.*-version)$`)
)

// mask keeps of a value what a program needs in order to use it: the word Bearer, and the
// shape of a JSON object of headers.
func mask(name, written string, vars *launch.Vars) (m masked, err error) {
	value, err := vars.Expand(written)
	if err != nil || value == "" {
		return m, err
	}
	one := func(value string) (string, error) {
		scheme := authScheme.FindString(value)
		secret, err := egress.NewSecret(name, strings.TrimPrefix(value, scheme))
		m.secrets = append(m.secrets, secret)
		return scheme + secret.Placeholder, err
	}
	headers, notObject := rawjson.Split([]byte(value))
	notText := func(h rawjson.Member) bool { return rawjson.Kind(h.Value) != '"' }
	if notObject != nil || slices.ContainsFunc(headers, notText) {
		m.text, err = one(value)
		return m, err
	}
	for i, h := range headers {
		if plainHeader.MatchString(h.Key) {
			continue
		}
		text, err := one(rawjson.Unquote(h.Value))
		if err != nil {
			return masked{}, err
		}
		headers[i].Value = rawjson.Quote(text)
		m.secrets[len(m.secrets)-1].Header = h.Key
	}
	m.text = string(headers.JSON())
	return m, nil
}
