package cli

import (
	"context"
	"encoding/json"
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
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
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
	narrow, these := narrowScopes(q), "[t]hese arguments"
	if len(q.Request.Principals) > 0 {
		these += " from " + text.Line(strings.Join(q.Request.Principals, "/"))
	}
	question := "Always for " + these + ", for [e]very call, or [N]o: "
	if narrow == nil {
		question = "These arguments are too much for a grant. Always for [e]very call, or [N]o: "
	}
	switch readAnswer(ctx, question) {
	case "t", "these":
		return narrow
	case "e", "every":
		return everyCall
	}
	return nil
}

// narrowScopes returns those that answer just this call, or nil if no condition can spell its arguments.
func narrowScopes(q dispatch.Question) (scopes []foundry.Scope) {
	args, err := rawjson.Decode(q.Request.Args)
	if err != nil {
		return nil
	}
	when := "args == " + celLiteral(args)
	if condition, err := policy.ParseCondition(".", when); err != nil || !condition.Holds(q.Request, "") {
		return nil
	}
	if len(q.Request.Principals) == 0 {
		return []foundry.Scope{{When: when}}
	}
	for _, principal := range q.Request.Principals {
		scopes = append(scopes, foundry.Scope{When: when, Principal: principal})
	}
	return scopes
}

// celLiteral spells decoded JSON in CEL. JSON's own escapes are not all CEL's, but Go's are.
func celLiteral(v any) string {
	var parts []string
	switch v := v.(type) {
	case string:
		return strconv.Quote(v)
	case json.Number, bool:
		return fmt.Sprint(v)
	case []any:
		for _, element := range v {
			parts = append(parts, celLiteral(element))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, strconv.Quote(name)+": "+celLiteral(v[name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "null"
}
