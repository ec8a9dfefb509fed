package rules

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

const (
	costLimit    = 1_000_000 // of one evaluation, in CEL's units: about one for each step
	maxCondition = 10_000    // characters
	maxRegexp    = 10_000    // instructions
)

// A Condition is a compiled `when`, or a part of one.
type Condition struct {
	Source  string
	root    string
	env     *cel.Env
	Checked *ast.AST
	program cel.Program
	Claim   string // a field of tool.claims that it reads, if any
	Opaque  bool   // it calls has() on tool, which can't be left unknown
}

// A Truth is the value of a condition.
type Truth uint8

// The truths, in the order in which they count against a call.
const (
	False Truth = iota
	Maybe       // it depends on what is not known
	True
	Failure
)

// A compiler builds CEL's environment only for a file that has a condition.
type compiler struct {
	root string
	env  *cel.Env
	done map[string]*Condition
}

// CompileCondition type-checks a condition outside any file. root is the workspace, for within().
func CompileCondition(root, source string) (*Condition, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	return (&compiler{root: root}).compile(source)
}

func newEnv() (*cel.Env, error) {
	registry, err := types.NewRegistry()
	if err != nil {
		return nil, err
	}
	counting := func(id string, operands ...*cel.Type) cel.FunctionOpt {
		return cel.MemberOverload(id, operands, cel.IntType, cel.FunctionBinding(countCalls))
	}
	return cel.NewEnv(
		cel.CustomTypeProvider(provider{registry}),
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("tool", ToolType),
		cel.Variable("session", SessionType),
		cel.Variable("principal", cel.StringType),
		cel.Variable("mode", cel.StringType),
		cel.Variable("now", cel.TimestampType),
		cel.Function("within", cel.Overload("within", []*cel.Type{cel.DynType, cel.DynType}, cel.BoolType,
			cel.LateFunctionBinding())), // see Input.ResolveFunction
		cel.Function("typed", cel.Overload("typed", []*cel.Type{cel.DynType}, cel.BoolType, cel.LateFunctionBinding())),
		cel.Function("host", cel.Overload("host", []*cel.Type{cel.StringType}, cel.StringType,
			cel.UnaryBinding(hostFunction))),
		cel.Function("calls",
			counting("calls_ever", SessionType, cel.StringType),
			counting("calls_duration", SessionType, cel.StringType, cel.DurationType),
			counting("calls_string", SessionType, cel.StringType, cel.StringType)),
		ext.Strings(),
		cel.CrossTypeNumericComparisons(true),
		cel.EnableMacroCallTracking(), // so that diff can spell a part of a condition
		cel.ParserExpressionSizeLimit(maxCondition),
		cel.RegexProgramSizeLimit(maxRegexp),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	)
}

// hostFunction is host(url).
func hostFunction(url ref.Val) ref.Val {
	host, err := hostOf(string(url.(types.String)))
	if err != nil {
		return types.WrapErr(fmt.Errorf("host: %w", err))
	}
	return types.String(host)
}

func (c *compiler) compile(source string) (*Condition, error) {
	if c.env == nil {
		env, err := newEnv()
		if err != nil {
			return nil, err
		}
		c.env = env
		c.done = map[string]*Condition{}
	}
	if known := c.done[source]; known != nil {
		return known, nil
	}
	checked, issues := c.env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		column := max(first.Location.Column(), 0) + 1
		err := fmt.Errorf("when: %s (at column %d)", text.Line(text.Clip(first.Message, 200)), column)
		return nil, hint.Wrap(err, "write CEL over args, principal, mode, now, within(path, dir), host(url), typed(x), "+
			"session.{calls(pattern),%s}, tool.{%s}, tool.reach.{%s} and tool.claims.{%s}",
			fieldNames(SessionType), fieldNames(ToolType), fieldNames(ReachType), fieldNames(ClaimsType))
	}
	if out := checked.OutputType(); !out.IsExactType(cel.BoolType) && !out.IsExactType(cel.DynType) {
		err := fmt.Errorf("when is of type %s, not true or false", out)
		return nil, hint.Wrap(err, `compare it, as in args.owner == "acme"`)
	}
	cond := &Condition{Source: source, root: c.root, env: c.env, Checked: checked.NativeRep()}
	for _, e := range cond.Nodes() {
		for _, check := range []func(ast.NavigableExpr) error{checkComparison, checkCall, checkLiteral} {
			if err := check(e); err != nil {
				return nil, fmt.Errorf("when: %w", err)
			}
		}
		if name := FieldOf(e, ClaimsType); name != "" {
			cond.Claim = name
		}
		if FieldOf(e, ToolType, ClaimsType) != "" && e.AsSelect().IsTestOnly() {
			cond.Opaque = true
		}
	}
	if err := cond.Plan(); err != nil {
		return nil, hint.Wrap(fmt.Errorf("when: %s", text.Line(text.Clip(err.Error(), 200))), "correct the condition")
	}
	c.done[source] = cond
	return cond, nil
}

// Part returns one expression of the condition as a condition of its own, which is not planned yet.
func (cond *Condition) Part(e ast.Expr, source string) *Condition {
	whole := cond.Checked
	checked := ast.NewCheckedAST(ast.NewAST(e, whole.SourceInfo()), whole.TypeMap(), whole.ReferenceMap())
	return &Condition{Source: source, root: cond.root, env: cond.env, Checked: checked, Opaque: cond.Opaque}
}

// Plan makes the program that evaluates the condition, if there is none yet.
func (cond *Condition) Plan() (err error) {
	if cond.program != nil {
		return nil
	}
	cond.program, err = cond.env.PlanProgram(cond.Checked, cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize),
		cel.CostTrackerOptions(
			cost.OverloadTracker("within", costOfWithin),
			cost.OverloadTracker("typed", costOfTyped)))
	return err
}

// Nodes returns every expression in the condition.
func (cond *Condition) Nodes() []ast.NavigableExpr {
	return ast.MatchDescendants(ast.NavigateAST(cond.Checked), ast.AllMatcher())
}

func fieldNames(t *types.Type) string {
	return strings.Join(slices.Sorted(maps.Keys(fields()[t.TypeName()])), ",")
}

// An evaluation is one condition from one viewpoint.
type evaluation struct {
	*Condition
	Viewpoint
}

// A Result is the value of an evaluation.
type Result struct {
	Truth   Truth
	Err     error    // for a failure
	Earlier []string // the session's calls that the condition saw, in words
}

// Evaluate returns the value of a rule's condition, which is True if it has none. Each is
// run once for a call, so that an explanation sees the value that the decision saw.
func (c *Call) Evaluate(cond *Condition, from Viewpoint) Result {
	if cond == nil {
		return Result{Truth: True}
	}
	if c.Input == nil {
		c.Input = &Input{Request: c.Request, Cell: c.Cell, results: map[evaluation]Result{}}
	}
	r, done := c.Input.results[evaluation{cond, from}]
	if !done {
		c.Input.Viewpoint = from
		r = cond.Evaluate(c.Input)
		c.Input.results[evaluation{cond, from}] = r
	}
	return r
}

// Evaluate runs the condition, which must have been planned.
func (cond *Condition) Evaluate(in *Input) Result {
	in.earlier = nil
	in.root = cond.root
	out, _, err := cond.program.Eval(in)
	switch {
	case err != nil:
		return Result{Truth: Failure, Err: errors.New(text.Line(text.Clip(err.Error(), 200)))}
	case types.IsUnknown(out):
		return Result{Truth: Maybe, Earlier: in.earlier}
	case out == types.True:
		return Result{Truth: True, Earlier: in.earlier}
	case out == types.False:
		return Result{Truth: False, Earlier: in.earlier}
	}
	return Result{Truth: Failure, Err: fmt.Errorf("its value is of type %s, not true or false", out.Type().TypeName())}
}

// MayHold reports whether some tool in one of the cells could make the condition
// true, or make it fail.
func (cond *Condition) MayHold(in Cells) bool {
	for c := range in.All() {
		if cond.Opaque || cond.Evaluate(VagueInput(c)).Truth != False {
			return true
		}
	}
	return false
}
