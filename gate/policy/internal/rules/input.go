package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/cmdline"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// A Call is a request on its way through the files.
type Call struct {
	gate.Request
	Cell  Cell
	Input *Input        // made for the first condition
	line  *cmdline.Line // parsed for the first rule that has commands
}

// NewCall starts the decision of one request.
func NewCall(r gate.Request) *Call { return &Call{Request: r, Cell: cellOf(&r.Tool, r.Mode)} }

// An Input is what conditions see of one call. It is CEL's activation, and the
// value of tool and of the objects in it.
type Input struct {
	Request gate.Request
	Cell    Cell
	args    ref.Val // decoded at first use
	results map[evaluation]Result
	vague   bool // for lint and diff: only what the cell implies is known

	// These belong to the condition that is being evaluated.
	Viewpoint
	earlier []string
	root    string
}

// A Viewpoint is what can differ between two evaluations for one call.
type Viewpoint struct {
	Labels    Labelling
	Principal string
}

func unknown() ref.Val { return types.NewUnknown(0, nil) }

// VagueInput stands for every call in a cell.
func VagueInput(c Cell) *Input {
	return &Input{Request: gate.Request{AnyArgs: true}, Cell: c, vague: true}
}

func (in *Input) Parent() cel.Activation { return nil }

func (in *Input) ResolveName(name string) (any, bool) {
	switch name {
	case "tool":
		return in, true
	case "session":
		return sessionValue{in}, true
	case "mode":
		return in.Cell.Mode().String(), true
	case "principal":
		if in.vague {
			return unknown(), true
		}
		return in.Principal, true
	case "now":
		if now, known := in.now(); known {
			return now.UTC(), true
		}
		return unknown(), true
	case "args":
		if in.Request.AnyArgs {
			return unknown(), true
		}
		if in.args == nil {
			in.args = decodeArgs(in.Request.Args)
		}
		return in.args, true
	}
	return nil, false
}

// ResolveFunction supplies within(), whose answer depends on the tool that is called, and typed().
func (in *Input) ResolveFunction(name string) (cel.LateBoundFunction, bool) {
	if name == "typed" {
		return in.typed, true
	}
	within := func(_ string, operands ...ref.Val) ref.Val {
		if in.vague {
			return unknown()
		}
		r := reading{root: in.root, tool: in.Request.Tool, seen: map[string]fs.FileInfo{}}
		return r.allWithin(operands[0], operands[1])
	}
	return within, name == "within"
}

// now is the same for every condition of one call. A listing outlasts the moment, so it has none.
func (in *Input) now() (now time.Time, known bool) {
	if in.Request.Now.IsZero() && !in.Request.AnyArgs {
		in.Request.Now = time.Now()
	}
	return in.Request.Now, !in.Request.Now.IsZero()
}

func decodeArgs(raw []byte) ref.Val {
	if len(raw) == 0 {
		raw = []byte("{}")
	}
	var v any
	err := rawjson.Check(raw)
	if err == nil && rawjson.Kind(raw) != '{' {
		err = errors.New("not a JSON object")
	}
	if err == nil {
		v, err = rawjson.Decode(raw)
	}
	if err != nil {
		return types.WrapErr(fmt.Errorf("args: %w", err))
	}
	return argsAdapter{}.NativeToValue(v)
}

// An argsAdapter gives CEL the parts of decoded arguments as it reads them, and rounds a number that is too large
// for a double to an infinity. CEL would fail on one only if it came to read it, and in a list that depends on what
// the condition makes of the rest.
type argsAdapter struct{}

func (a argsAdapter) NativeToValue(v any) ref.Val {
	switch v := v.(type) {
	case map[string]any:
		return types.NewMap(a, v)
	case []any:
		return types.NewList(a, v)
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return types.Int(whole)
		}
		rounded, _ := v.Float64() // an error says only that it is an infinity
		return types.Double(rounded)
	}
	return types.DefaultTypeAdapter.NativeToValue(v)
}

var (
	ToolType    = types.NewObjectType("toolgrade.Tool")
	ClaimsType  = types.NewObjectType("toolgrade.Claims")
	ReachType   = types.NewObjectType("toolgrade.Reach")
	SessionType = types.NewObjectType("toolgrade.Session")
)

// A field is one member of an object that conditions see.
type field struct {
	kind    *types.Type
	get     func(*Input) any
	set     func(*Input) bool // for has(); nil if it is always present
	implied func(Cell) bool   // whether it is the same for every tool in the cell; nil if it never is
}

func everyCell(Cell) bool      { return true }
func declaredCell(c Cell) bool { return !c.Trusted() }

func itself(in *Input) any { return in }

func hintField(get func(*contract.Claims) contract.Hint) field {
	return field{kind: types.BoolType,
		get: func(in *Input) any { return get(&in.Request.Tool.Claims) == contract.Yes },
		set: func(in *Input) bool { return get(&in.Request.Tool.Claims) != contract.Absent }}
}

func toolLabelField(l LabelKind) field {
	return field{kind: types.BoolType, get: func(in *Input) any {
		return in.Labels.Has(l, in.Request.Tool.Name, in.Request.Tool.Labels())
	}}
}

func sessionLabelField(l LabelKind) field {
	return field{kind: types.BoolType, get: func(in *Input) any { return in.sessionHas(l) }}
}

// reach holds a supposed tool to the rules of trust: a Declared one's is only a claim.
func (in *Input) reach() contract.Reach {
	if !in.Cell.Trusted() {
		return contract.Reach{}
	}
	return in.Request.Tool.Reach
}

// fields has the members of each of those types. Only a policy with a condition needs them.
var fields = sync.OnceValue(func() map[string]map[string]field {
	return map[string]map[string]field{
		ToolType.TypeName(): {
			"name": {kind: types.StringType, get: func(in *Input) any { return in.Request.Tool.Name }},
			"server": {kind: types.StringType,
				get: func(in *Input) any { return in.Request.Tool.Server },
				set: func(in *Input) bool { return in.Request.Tool.Server != "" }},
			"provenance": {kind: types.StringType, implied: everyCell,
				get: func(in *Input) any { return in.Cell.Level().String() }},
			"risk": {kind: types.StringType, implied: everyCell,
				get: func(in *Input) any { return in.Cell.Risk().String() }},
			"trusted_read_only": {kind: types.BoolType, implied: everyCell,
				get: func(in *Input) any { return in.Cell.ReadOnly() }},
			"trusted_idempotent": {kind: types.BoolType, implied: declaredCell,
				get: func(in *Input) any { return in.Cell.Trusted() && in.Request.Tool.TrustedIdempotent }},
			"confined":  {kind: types.BoolType, get: func(in *Input) any { return in.Request.Tool.Confined }},
			"claims":    {kind: ClaimsType, implied: everyCell, get: itself},
			"reach":     {kind: ReachType, implied: everyCell, get: itself},
			"private":   toolLabelField(Private),
			"untrusted": toolLabelField(Untrusted),
			"sends":     toolLabelField(Sends),
		},
		ClaimsType.TypeName(): {
			"read_only":   hintField(func(c *contract.Claims) contract.Hint { return c.ReadOnly }),
			"idempotent":  hintField(func(c *contract.Claims) contract.Hint { return c.Idempotent }),
			"destructive": hintField(func(c *contract.Claims) contract.Hint { return c.Destructive }),
			"open_world":  hintField(func(c *contract.Claims) contract.Hint { return c.OpenWorld }),
			"risk": {kind: types.StringType,
				get: func(in *Input) any { return in.Request.Tool.Claims.Risk.String() },
				set: func(in *Input) bool { return in.Request.Tool.Claims.Risk != 0 }},
			"speculation_safe": {kind: types.BoolType,
				get: func(in *Input) any { return in.Request.Tool.Claims.SpeculationSafe }},
			"requires_approval": {kind: types.BoolType,
				get: func(in *Input) any { return in.Request.Tool.Claims.RequiresApproval }},
		},
		ReachType.TypeName(): {
			"network": {kind: types.StringType, implied: declaredCell,
				get: func(in *Input) any { return in.reach().Network.String() }},
			"writes": {kind: types.StringType, implied: declaredCell,
				get: func(in *Input) any { return in.reach().Writes.String() }},
		},
		SessionType.TypeName(): {
			"private":   sessionLabelField(Private),
			"untrusted": sessionLabelField(Untrusted),
			"sends":     sessionLabelField(Sends),
		},
	}
})

// A provider gives CEL the types of those objects, so that a misspelt field is an error at load.
type provider struct{ types.Provider }

func (p provider) FindStructType(name string) (*types.Type, bool) {
	if fields()[name] == nil {
		return p.Provider.FindStructType(name)
	}
	return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
}

func (p provider) FindStructFieldType(owner, name string) (*types.FieldType, bool) {
	f, ok := fields()[owner][name]
	if !ok {
		return p.Provider.FindStructFieldType(owner, name)
	}
	return &types.FieldType{
		Type: f.kind,
		IsSet: func(target any) bool {
			in, ok := target.(*Input)
			return ok && (f.set == nil || f.set(in))
		},
		GetFrom: func(target any) (any, error) {
			in, ok := target.(*Input)
			if !ok {
				return nil, fmt.Errorf("%s is read from something other than tool or session", name)
			}
			if in.vague && (f.implied == nil || !f.implied(in.Cell)) {
				return unknown(), nil
			}
			return f.get(in), nil
		},
	}, true
}
