package foundry

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A Report is one tool's witness.
type Report struct {
	Contract contract.ToolContract
	Digest   string
	Confined bool
	Reach    contract.Reach // what will hold it once it is enabled
	Risk     contract.Risk  // what Enable signs unless it is told otherwise
	Warnings []string       // what its writes put at stake, beyond the files that they name

	Verdict string // "passed", "caught writing", "needs a case", "needs a host" or "failed"
	Reason  string
	Next    string   // what to do about a witness that did not pass
	Hosts   []string // those that it asked for, and that its egress does not list

	Trials      []Trial
	Tolerated   []string // attempts that were refused, and that tolerate lets pass
	Unexercised []string // parameters that no successful call had
	Skipped     int      // probes that were left out, for their number or their time

	witness string
}

// Passed reports whether the tool can be enabled.
func (r Report) Passed() bool { return r.Verdict == witness.Passed }

// A Trial is one call of a witness.
type Trial struct {
	Input  json.RawMessage `json:"input"` // with ${…} unexpanded
	Probe  bool            `json:"probe,omitzero"`
	Output string          `json:"output,omitzero"` // its beginning
	Error  string          `json:"error,omitzero"`
	Writes []string        `json:"writes,omitempty"`
}

func (f *Foundry) newReport(s source.Subject, t ledger.Item, seen witness.Report, hosts []string) Report {
	r := Report{
		Contract: s.Contract, Digest: t.Digest, Confined: t.Confined, Risk: s.Contract.Risk(), witness: t.Witness,
		Verdict: seen.Verdict, Reason: seen.Reason, Tolerated: seen.Tolerated, Unexercised: seen.Unexercised, Skipped: seen.Skipped, Hosts: seen.Hosts,
	}
	for _, trial := range seen.Trials {
		r.Trials = append(r.Trials, Trial(trial))
	}
	f.addReach(&r, s)
	file, table := s.Source, "[[witness]]\n"
	if server := s.Contract.Server(); server != "" {
		file, table = workspace.File, fmt.Sprintf("[[servers.%s.witness]]\ntool = %s\n", server, rawjson.Quote(s.Contract.LocalName()))
	}
	switch seen.Verdict {
	case witness.NeedsCase:
		r.Next = fmt.Sprintf("pass --input JSON, or add a case with real values to %s:\n%sinput = %s", file, table, tomlfile.Inline(witness.Example(s.Contract.Spec().Input)))
	case witness.Caught:
		r.Next = "leave it Declared; or, if it works on when that write is refused, list the path in tolerate in " + file
		if seen.Cause != "" {
			r.Next = "apply that remedy, or leave it Declared"
		}
	case witness.Failed:
		r.Next = "mend the tool or its case"
		if code := s.Build.Code; code.Tree != nil && !code.InPlace {
			r.Next += "; it ran from a copy of its code, so list in files whatever it loads from beside itself"
		}
	}
	r.Next = cmp.Or(nextForReach(s, seen, file, hosts), r.Next)
	return r
}
