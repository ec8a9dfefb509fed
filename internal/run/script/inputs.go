package script

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// inputVariables returns the variable of each parameter.
func inputVariables(c contract.ToolContract, prefix string) (map[string]string, error) {
	schema, _ := rawjson.Split(c.Spec().Input) // the contract has checked it
	variables, keys := map[string]string{}, map[string]string{}
	for _, m := range schema.Child("properties") {
		variable := prefix + notInAVariable.ReplaceAllString(strings.ToUpper(m.Key), "_")
		if other, taken := keys[variable]; taken {
			err := fmt.Errorf("the parameters %q and %q would both be the variable %s", other, m.Key, variable)
			return nil, hint.Wrap(err, "rename one")
		}
		variables[m.Key] = variable
		keys[variable] = m.Key
	}
	return variables, nil
}

var notInAVariable = regexp.MustCompile(`[^A-Z0-9]`)

// What a system lets a program be given, with room to spare.
const (
	maxVariable  = 32 << 10
	maxVariables = 128 << 10
)

// variablesFor returns, as NAME=VALUE, each scalar argument that has a variable and fits in one.
func (s *Script) variablesFor(args json.RawMessage) (env []string) {
	members, _ := rawjson.Split(args) // the schema has checked them
	room := maxVariables
	for _, m := range members {
		value := string(m.Value)
		switch rawjson.Kind(m.Value) {
		case '{', '[', 'n':
			continue
		case '"':
			value = rawjson.Unquote(m.Value)
		}
		variable := s.inputs[m.Key]
		if variable == "" || len(value) > min(maxVariable, room) || strings.ContainsRune(value, 0) {
			continue
		}
		env = append(env, variable+"="+value)
		room -= len(variable) + len(value)
	}
	return env
}
