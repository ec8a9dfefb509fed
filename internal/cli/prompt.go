package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/rulebook"
	"github.com/toolgrade/toolgrade/internal/secret"
	"github.com/toolgrade/toolgrade/internal/text"
)

// prompt puts the policy's questions to the person at the terminal.
func (a *app) prompt(w *toolgrade.Workspace, key string) dispatch.AnswerFunc {
	return func(ctx context.Context, q dispatch.Question) (dispatch.Answer, error) {
		fmt.Fprintf(os.Stderr, "%s\n  asks because  %s\n  arguments     %s\n",
			q.Contract, text.Line(q.Decision.String()), text.Line(string(q.Request.Args)))
		if wanted := q.Wanted.String(); wanted != "" {
			fmt.Fprintf(os.Stderr, "  it wanted     %s\n", wanted)
		}
		for _, allowed := range q.Allows {
			fmt.Fprintf(os.Stderr, "  if allowed    %s\n", text.Line(allowed))
		}
		grantable := !q.Decision.EveryTime && !q.Contract.Claims().RequiresApproval
		question := "Run it? [o]nce, [N]o: "
		if grantable {
			question = "Run it? [o]nce, [a]lways, [N]o: "
		}
		answer := readAnswer(ctx, question)
		if slices.Contains([]string{"o", "once", "y", "yes"}, answer) {
			return dispatch.Once, nil
		}
		if !grantable || !slices.Contains([]string{"a", "always"}, answer) {
			return dispatch.No, nil
		}
		scopes := chooseScopes(ctx, q)
		if len(scopes) == 0 {
			return dispatch.No, nil
		}
		signer, err := a.signer(ctx, w.Foundry().Ledger(), key)
		if err != nil {
			return dispatch.No, err
		}
		return dispatch.Once, w.Foundry().Grant(ctx, q.Contract, q.Request.Mode, signer, time.Time{}, scopes...)
	}
}

// chooseScopes asks how far "always" is to go, and offers the narrow grant first. It returns
// the scopes to sign, or none if the person backs out.
func chooseScopes(ctx context.Context, q dispatch.Question) []foundry.Scope {
	everyCall := []foundry.Scope{{}}
	parameters := rawjson.Field(q.Contract.Spec().Input, "properties")
	takesNothing := string(q.Request.Args) == "{}" && len(parameters) <= len("{}")
	if takesNothing && len(q.Request.Principals) == 0 {
		return everyCall
	}
	these := "[t]hese arguments"
	if len(q.Request.Principals) > 0 {
		these += " from " + text.Line(strings.Join(q.Request.Principals, "/"))
	}
	like := foundry.Scope{Commands: foundry.CommandsOf(q.Commands...)}
	if len(q.Commands) > 0 {
		these += ", for the [c]ommands " + patternsOf(like.Commands)
	}
	switch readAnswer(ctx, "Always for "+these+", for [e]very call, or [N]o: ") {
	case "t", "these":
		return narrowScopes(q.Request)
	case "c", "commands":
		if len(q.Commands) > 0 {
			return forPrincipals(like, q.Request)
		}
	case "e", "every":
		return everyCall
	}
	return nil
}

// narrowScopes returns those that answer just this call, whose arguments have passed the schema.
func narrowScopes(r gate.Request) []foundry.Scope {
	scope := foundry.Scope{When: plainCondition(r)}
	if scope.When == "" {
		scope.ArgsHash = rawjson.ArgsHash(r.Args)
	}
	return forPrincipals(scope, r)
}

// forPrincipals limits a scope to each principal of a call.
func forPrincipals(scope foundry.Scope, r gate.Request) (scopes []foundry.Scope) {
	if len(r.Principals) == 0 {
		return []foundry.Scope{scope}
	}
	for _, principal := range r.Principals {
		scope.Principal = principal
		scopes = append(scopes, scope)
	}
	return scopes
}

// plainCondition spells out a call's arguments, so that a list of grants can show them. It returns ""
// unless each is plainly no secret, since a ledger is shared and forgets nothing.
func plainCondition(r gate.Request) string {
	members, err := rawjson.Split(r.Args)
	if err != nil {
		return ""
	}
	literals := map[string]string{}
	for _, m := range members {
		value := string(m.Value)
		literals[m.Key] = value
		switch rawjson.Kind(m.Value) {
		case '{', '[':
			return ""
		case '"':
			value = rawjson.Unquote(m.Value)
			literals[m.Key] = strconv.Quote(value) // JSON's own escapes are not all CEL's, but Go's are
		}
		if !secret.Harmless(m.Key, value) {
			return ""
		}
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(literals)) {
		parts = append(parts, strconv.Quote(name)+": "+literals[name])
	}
	when := "args == {" + strings.Join(parts, ", ") + "}"
	if condition, err := rulebook.Compile(".", when); err != nil || !condition.Holds(r, "") {
		return ""
	}
	return when
}
