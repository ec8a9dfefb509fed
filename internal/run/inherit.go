package run

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/secret"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// inherit returns what a confined server gets of its client's environment: each variable that is
// plainly no secret, and a placeholder for every other. So one that lacks a secret fails, where with
// no variable at all it might fall back on another account. A witness learns where it sends each.
func (p Placement) inherit(secrets *masking, vars *launch.Vars) (env []string) {
	if p.Power == Bare {
		return nil
	}
	for _, variable := range p.Inherited {
		name, value, _ := strings.Cut(variable, "=")
		_, isOwn := p.Process.Env[name]
		switch {
		case isOwn || launch.IsOfTheNetwork(name): // its network is the proxy's
		case secret.Inheritable(name, value):
			env = append(env, variable)
		default:
			s := egress.NewSecret(value)
			env = append(env, name+"="+s.Placeholder)
			vars.Remember(name, s.Placeholder)
			if p.Witness != nil && p.MayAddSecrets && secret.Distinct(value) {
				secrets.byKey[name] = append(secrets.byKey[name], s)
			}
		}
	}
	return env
}

// leavesUnset reports whether a variable of env is one that the client passes on only if it is set, and it is not.
func (p Placement) leavesUnset(v value) bool {
	isSet := func(variable string) bool { return strings.HasPrefix(variable, v.key+"=") }
	isPassedOn := v.written == "${"+v.key+":-}"
	return p.Inherited != nil && isPassedOn && !slices.ContainsFunc(p.Inherited, isSet)
}
