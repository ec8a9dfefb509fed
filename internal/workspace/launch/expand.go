package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/secret"
)

// Anything else with a dollar sign, such as cost$5 or a shell's ${1%.c}, stays as it is.
var reference = lazy.Regexp(`\$\{(env:)?([A-Za-z_][A-Za-z0-9_]*)(:-([^}]*))?\}`)

// Check refuses a value that no program can be given.
func Check(value string) error {
	if strings.ContainsRune(value, 0) {
		return hint.Wrap(errors.New("a value holds a NUL character"), "remove it")
	}
	return nil
}

// Vars expands references, and remembers what it took from the environment so that
// [Vars.Redact] can keep it out of logs. It is safe for concurrent use.
type Vars struct {
	Workspace string
	File      string // a file of NAME=VALUE lines that ${VAR} is looked up in first; "" for none
	// Lent stands before the host's environment, with the values that are one server's alone.
	Lent map[string]string

	scratch   string   // empty where there is none
	public    []string // if not nil, the only variables that have their values, as NAME=VALUE
	lenient   bool     // a variable that is not set is no error
	ifUnset   string   // and has this value
	asWritten bool     // no variable is looked up
	parent    *Vars    // which remembers for it
	mu        sync.Mutex
	secrets   map[string]string // value to name
}

// In returns v with a value for ${scratch}.
func (v *Vars) In(scratch string) *Vars {
	return &Vars{Workspace: v.Workspace, File: v.File, Lent: v.Lent, scratch: scratch, parent: v}
}

// Withheld is what [Vars.WithoutSecrets] gives for a variable.
const Withheld = "withheld"

// WithoutSecrets returns v, which came from [Vars.In], with a placeholder for the value of
// each variable that is not in env.
func (v *Vars) WithoutSecrets(env []string) *Vars {
	return &Vars{Workspace: v.Workspace, scratch: v.scratch, parent: v.parent, public: append([]string{}, env...)}
}

// OfHost returns v, which came from [Vars.In], with the values of the host's environment alone.
func (v *Vars) OfHost() *Vars {
	return &Vars{Workspace: v.Workspace, Lent: v.Lent, scratch: v.scratch, parent: v.parent}
}

// Lenient returns v, which came from [Vars.In], with a word for each variable that is not set. It is
// for describing a process that can't start yet.
func (v *Vars) Lenient() *Vars {
	return &Vars{
		Workspace: v.Workspace, File: v.File, Lent: v.Lent, scratch: v.scratch, parent: v.parent,
		lenient: true, ifUnset: "unset",
	}
}

// EmptyIfUnset returns v, which came from [Vars.In], with nothing for each variable that is not set.
func (v *Vars) EmptyIfUnset() *Vars {
	empty := v.Lenient()
	empty.ifUnset = ""
	return empty
}

// AsWritten returns v, which came from [Vars.In], with each variable's default for its value, or else nothing.
func (v *Vars) AsWritten() *Vars {
	return &Vars{Workspace: v.Workspace, scratch: v.scratch, parent: v.parent, asWritten: true}
}

// An Insertion is where the value of a variable stands in an expanded text.
type Insertion struct {
	Reference
	Start, End int
}

// Expand replaces ${workspace}, ${scratch}, ${VAR}, ${env:VAR} and ${VAR:-default}.
// What it inserts is not expanded again.
func (v *Vars) Expand(s string) (string, error) {
	expanded, _, err := v.Insert(s)
	return expanded, err
}

// Insert is [Vars.Expand], and also says where each variable's value went.
func (v *Vars) Insert(s string) (expanded string, insertions []Insertion, err error) {
	if !strings.Contains(s, "${") {
		return s, nil, nil
	}
	var out strings.Builder
	done := 0
	for _, at := range reference.FindAllStringIndex(s, -1) {
		text := s[at[0]:at[1]]
		value, failure := v.valueOf(text)
		if failure != nil {
			err = failure
		}
		out.WriteString(s[done:at[0]])
		for _, r := range References(text) {
			insertions = append(insertions, Insertion{Reference: r, Start: out.Len(), End: out.Len() + len(value)})
		}
		out.WriteString(value)
		done = at[1]
	}
	return out.String() + s[done:], insertions, err
}

// valueOf returns what one reference stands for.
func (v *Vars) valueOf(ref string) (string, error) {
	m := reference.FindStringSubmatch(ref)
	bare := m[1] == "" // it has no env:
	name := m[2]
	hasDefault := m[3] != ""
	fallback := m[4]
	switch {
	case bare && name == "workspace":
		return v.Workspace, nil
	case bare && name == "scratch" && v.scratch != "":
		return v.scratch, nil
	case bare && name == "scratch":
		return "", hint.Wrap(errors.New("${scratch} has no value here"), "use it in a command or env only")
	}
	if v.asWritten {
		return fallback, nil
	}
	// This comes before any look-up, so that a withheld value is never read from the file or the lender.
	if v.public != nil && !slices.Contains(v.public, name+"="+os.Getenv(name)) {
		return cmp.Or(fallback, Withheld), nil
	}
	value, set, err := v.lookUp(name, bare)
	switch {
	case err != nil:
		return "", err
	case value == "" && hasDefault:
		return fallback, nil
	case !set && v.lenient:
		return v.ifUnset, nil
	case !set:
		return "", unset(name)
	}
	// All of a client's entry is lent, and a word such as "stdio" must not be taken out of other texts.
	if _, isLent := v.Lent[name]; !isLent || len(secret.Find(name, value)) > 0 {
		v.Remember(name, value)
	}
	return value, nil
}

// InputPrefix is the default start of the variables that hold a script's arguments.
const InputPrefix = "TOOLGRADE_INPUT_"

// HowToPass says how the variable of an argument gets into a command.
func HowToPass(variable string) string {
	const form = `command = ["sh", "-c", './PROGRAM "$%s"']`
	return "have a shell expand it, with no braces: " + fmt.Sprintf(form, variable)
}

// ErrUnset marks a reference to a variable that has no value.
var ErrUnset = errors.New("a variable is not set")

// unset is the error for a reference to a variable that has no value.
func unset(name string) error {
	err := hint.Mark(fmt.Errorf("the variable %s is not set", name), ErrUnset)
	if strings.HasPrefix(name, InputPrefix) {
		// A default would silence the error, and the script would never see its argument.
		return hint.Wrap(err, "toolgrade expands ${…} itself, and not from a call's arguments; %s", HowToPass(name))
	}
	return hint.Wrap(err, "set it, or write ${%s:-default}", name)
}

// minSecret keeps values such as "1" from being blanked wherever they occur.
const minSecret = 4

// Remember has [Vars.Redact] put a reference to a name in place of a value.
func (v *Vars) Remember(name, value string) {
	if v.parent != nil {
		v = v.parent
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(value) >= minSecret {
		if v.secrets == nil {
			v.secrets = map[string]string{}
		}
		v.secrets[value] = name
	}
}

// Redact puts the references back in place of the values that came from the environment.
func (v *Vars) Redact(s string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	var values, pairs []string
	for value := range v.secrets {
		values = append(values, value)
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range values {
		pairs = append(pairs, value, "${"+v.secrets[value]+"}")
	}
	return strings.NewReplacer(pairs...).Replace(s)
}

// All expands each string.
func (v *Vars) All(list []string) ([]string, error) {
	out := slices.Clone(list)
	for i, s := range list {
		var err error
		if out[i], err = v.Expand(s); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// JSON expands each string in valid JSON.
func (v *Vars) JSON(data []byte) ([]byte, error) {
	var out []byte
	for i := 0; i < len(data); i++ {
		if data[i] != '"' {
			out = append(out, data[i])
			continue
		}
		end := rawjson.StringEnd(data, i)
		s, _ := rawjson.Object{{Value: data[i:end]}}.Text("")
		s, err := v.Expand(s)
		if err != nil {
			return nil, err
		}
		out = append(out, rawjson.Quote(s)...)
		i = end - 1
	}
	return out, nil
}

// Refers reports whether s holds a reference.
func Refers(s string) bool { return reference.MatchString(s) }
