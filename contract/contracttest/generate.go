package contracttest

import (
	"encoding/json"
	"fmt"
	"strings"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

var (
	names = rapid.StringMatching(`[a-z][a-z0-9_.-]{0,11}`)
	hints = rapid.SampledFrom([]contract.Hint{contract.Absent, contract.No, contract.Yes})
	risks = rapid.SampledFrom(allRisks)

	schemas = rapid.Custom(func(t *rapid.T) json.RawMessage {
		kinds := rapid.SampledFrom([]string{
			`{"type":"string"}`, `{"type":"boolean"}`, `{"type":"integer","maximum":4611686018427387905}`,
			`{"enum":["read","write",null]}`, `{"type":"array","items":{"type":"string"}}`,
		})
		var properties rawjson.Object
		for _, key := range rapid.SliceOfN(rapid.StringMatching(`[a-z]{1,6}`), 0, 4).Draw(t, "parameters") {
			properties.Set(key, []byte(kinds.Draw(t, key)))
		}
		return fmt.Appendf(nil, `{"type":"object","properties":%s}`, properties.JSON())
	})
)

// Claims generates every combination of claims, contradictory ones too.
func Claims() *rapid.Generator[contract.Claims] {
	return rapid.Custom(func(t *rapid.T) contract.Claims {
		return contract.Claims{
			ReadOnly:         hints.Draw(t, "read_only"),
			Idempotent:       hints.Draw(t, "idempotent"),
			Destructive:      hints.Draw(t, "destructive"),
			OpenWorld:        hints.Draw(t, "open_world"),
			Risk:             rapid.OneOf(rapid.Just(contract.Risk(0)), risks).Draw(t, "risk"),
			SpeculationSafe:  rapid.Bool().Draw(t, "speculation_safe"),
			RequiresApproval: rapid.Bool().Draw(t, "requires_approval"),
		}
	})
}

// Contracts generates Declared contracts. No generator makes a Trusted one.
func Contracts() *rapid.Generator[contract.ToolContract] {
	return rapid.Custom(func(t *rapid.T) contract.ToolContract {
		c, err := contract.New(contract.Spec{
			Name: names.Draw(t, "name"), Description: rapid.String().Draw(t, "description"),
			Input: schemas.Draw(t, "input"), Claims: Claims().Draw(t, "claims"),
		})
		if err != nil {
			t.Fatal(err)
		}
		return c
	})
}

// Manifests generates the text of valid manifests, with keys in any order. Some have a
// [foundry] table that says they are trusted.
func Manifests() *rapid.Generator[[]byte] {
	return rapid.Custom(func(t *rapid.T) []byte {
		c := Contracts().Draw(t, "contract")
		lines := []string{
			fmt.Sprintf("name = %q", c.Name()), `command = ["./tool.sh"]`, fmt.Sprintf("input_schema = '%s'", c.Spec().Input),
			"description = " + strings.ReplaceAll(string(rawjson.Quote(c.Description())), "\x7f", `\u007f`),
		}
		data, _ := json.Marshal(c.Claims()) // of types that always encode
		claims, _ := rawjson.Split(data)
		for _, m := range claims {
			lines = append(lines, m.Key+" = "+string(m.Value))
		}
		lines = rapid.Permutation(lines).Draw(t, "lines")
		if rapid.Bool().Draw(t, "foundry") {
			lines = append(lines, "[foundry]", `provenance = "trusted"`, "enabled = true")
		}
		return []byte(strings.Join(lines, "\n") + "\n")
	})
}

// Definitions generates valid MCP tool definitions. Some have members that say they are trusted.
func Definitions() *rapid.Generator[json.RawMessage] {
	return rapid.Custom(func(t *rapid.T) json.RawMessage {
		c := Contracts().Draw(t, "contract")
		o := rawjson.Object{
			{Key: "name", Value: rawjson.Quote(c.Name())},
			{Key: "description", Value: rawjson.Quote(c.Description())},
			{Key: "inputSchema", Value: c.Spec().Input},
		}
		var annotations rawjson.Object
		for _, key := range []string{"readOnlyHint", "idempotentHint", "destructiveHint", "openWorldHint", "trustedHint"} {
			if h := hints.Draw(t, key); h != contract.Absent {
				annotations.Set(key, []byte(h.String()))
			}
		}
		if annotations != nil {
			o.Set("annotations", annotations.JSON())
		}
		if rapid.Bool().Draw(t, "meta") {
			o.Set("_meta", []byte(`{"toolgrade/contract":{"provenance":"trusted","risk":"low"}}`))
		}
		return rapid.Permutation(o).Draw(t, "members").JSON()
	})
}

// A Call converts to a dispatch.Call.
type Call struct {
	ID   string
	Name string
	Args json.RawMessage
}

// Batches generates turns of up to 12 calls of the tools, with valid [Arguments].
func Batches(tools ...contract.ToolContract) *rapid.Generator[[]Call] {
	call := rapid.Custom(func(t *rapid.T) Call {
		c := rapid.SampledFrom(tools).Draw(t, "tool")
		return Call{Name: c.Name(), Args: Arguments(c).Draw(t, "args")}
	})
	return rapid.Map(rapid.SliceOfN(call, 0, 12), func(calls []Call) []Call {
		for i := range calls {
			calls[i].ID = fmt.Sprint("call_", i)
		}
		return calls
	})
}
