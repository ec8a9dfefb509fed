package adopt

import (
	"github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/state"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/manifest"
)

// A savedReport stays on the host that made it, since a tool's output may be private.
// The ledger has its hash.
type savedReport struct {
	Version int            `json:"version"`
	Digest  string         `json:"digest"`
	Report  witness.Report `json:"report"`
}

const savedVersion = 1

func reportHash(data []byte) string { return rawjson.Digest("toolgrade witness v1", data) }

func saveReport(folder state.Folder, digest string, seen witness.Report) (hash string, err error) {
	data, err := json.Marshal(savedReport{Version: savedVersion, Digest: digest, Report: seen}, json.Deterministic(true))
	if err != nil {
		return "", err
	}
	hash = reportHash(data)
	return hash, disk.Replace(folder.Witness(hash), data, 0o600)
}

// Seen returns the report of an adoption that passed on this host. Anyone can append an adoption
// to the ledger, and this is why one that was only written there can't be enabled.
func Seen(folder state.Folder, adopted ledger.Item) (seen witness.Report, here bool) {
	data, err := limit.ReadFile(folder.Witness(adopted.Witness), limit.Message)
	if err != nil || reportHash(data) != adopted.Witness {
		return witness.Report{}, false
	}
	var saved savedReport
	if err := json.Unmarshal(data, &saved); err != nil || saved.Version != savedVersion {
		return witness.Report{}, false
	}
	return saved.Report, saved.Digest == adopted.Digest && saved.Report.Verdict == witness.Passed
}

// signedCases returns the inputs that a person gave the witness on which a tool's enablement rests.
func (a *adoption) signedCases(name string) (cases []manifest.Case) {
	view, err := a.host.Ledger.View()
	if err != nil { // the adoption will fail on that
		return nil
	}
	history, now := a.host.History(view, name)
	if !history.Counts(now) {
		return nil
	}
	seen, isHere := Seen(a.host.State, history.Witness.Tool)
	for _, trial := range seen.Trials {
		if isHere && !trial.Probe {
			cases = append(cases, manifest.Case{Input: trial.Input})
		}
	}
	return cases
}
