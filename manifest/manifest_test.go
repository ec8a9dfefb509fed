package manifest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/contract/contracttest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/manifest"
	"github.com/toolgrade/toolgrade/provenance"
)

const clean = `name = "scan"
description = """
Two
lines."""
command = ["./scan.sh"]
read_only = true
risk = "low"

[input_schema]
type = "object"
properties.Path = { type = "string", const = 4611686018427387905 }

[[witness]]
input = { Path = "src" }
expect = "TODO"

[foundry]
enabled = true
`

func decode(t Failer, text string) manifest.Manifest {
	t.Helper()
	m, err := manifest.Decode("scan.toml", []byte(text))
	OK(t, err)
	return m
}

// survives checks what holds of all that decodes.
func survives(t Failer, m manifest.Manifest) {
	if c := m.Contract; c.Provenance().Level() != provenance.Declared || c.TrustedReadOnly() || c.TrustedIdempotent() || c.Risk() < contract.High {
		t.Fatalf("bytes gave %v", c)
	}
	data, err := manifest.Encode(m)
	OK(t, err)
	if again := decode(t, string(data)); !again.Contract.Equal(m.Contract) || !cmp.Equal(again.Process, m.Process) || len(again.Witness) != len(m.Witness) {
		t.Fatalf("it changed on its way through:\n%s", data)
	}
}

func TestRoundTrip(t *testing.T) {
	data, err := manifest.Encode(decode(t, clean))
	OK(t, err)
	if diff := cmp.Diff(decode(t, clean), decode(t, string(data))); diff != "" || !strings.Contains(string(data), "4611686018427387905") {
		t.Errorf("%s\n%s", data, diff)
	}
	Check(t, 300, func(t *rapid.T) { survives(t, decode(t, string(contracttest.Manifests().Draw(t, "manifest")))) })
}

func TestATrustedContractComesBackDeclared(t *testing.T) {
	claims := contract.Claims{ReadOnly: contract.Yes, Idempotent: contract.Yes, Risk: contract.Low}
	tool := contract.Must(contract.Func("scan", contract.Spec{Claims: claims}, func(context.Context, struct{}) (string, error) { return "", nil }))
	data, err := manifest.Encode(manifest.Manifest{Contract: tool.Contract(), Process: manifest.Process{Command: []string{"x"}}})
	OK(t, err)
	m := decode(t, string(data))
	survives(t, m)
	if m.Contract.Claims() != claims {
		t.Errorf("its claims became %+v", m.Contract.Claims())
	}
}

func TestAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "\n\n" + strings.Replace(clean, "low", "Low", 1) + "\n\n"} {
		if diff := cmp.Diff(decode(t, clean), decode(t, text)); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for line, says := range map[string][]string{
		`Read_Only = true`:                          {"Read_Only", "read_only"},
		`readonly = true`:                           {"readonly", "read_only"},
		`provenance = "trusted"`:                    {"provenance"},
		`read_only = "true"`:                        {"read_only", "true or false"},
		`risk = "lo"`:                               {"risk", "low"},
		`timeout_ms = 600001`:                       {"limits of 0 and 600000"},
		`input_schema = "{"`:                        {"input_schema"},
		`name = "twice"`:                            {"name"},
		`description = "cut off`:                    nil,
		`witness = [{ inpt = 1}]`:                   {"inpt", "input"},
		`extra.a = ` + strings.Repeat("[", 100_000): {"limit of 64"},
	} {
		_, err := manifest.Decode("scan.toml", []byte("name = \"scan\"\ncommand = [\"x\"]\n"+line))
		Says(t, err, append(says, "scan.toml:3")...)
	}
	_, err := manifest.Decode("scan.toml", []byte(clean+strings.Repeat("\n", 1<<20)))
	Says(t, err, "scan.toml", "1 MiB")
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte("name='a'\ncommand=['${A:-b}']\ninput_schema='{\"type\":\"object\",\"default\":null}'\nenv.A='b'\nreads=[]\nextra={a=[1.5,{b=2}]}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := manifest.Decode("scan.toml", data); err == nil {
			survives(t, m)
		} else {
			Says(t, err, "scan.toml")
		}
	})
}
