package foundry

import (
	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/witness"
)

// A savedReport stays on the host that made it, since a tool's output may be private.
// The ledger has its hash.
type savedReport struct {
	Version int            `json:"version"`
	Digest  string         `json:"digest"`
	Report  witness.Report `json:"report"`
}

func reportHash(data []byte) string { return rawjson.Digest("toolgrade witness v1", data) }

func (f *Foundry) saveReport(r savedReport) (hash string, err error) {
	data, err := jsonv2.Marshal(r, jsonv2.Deterministic(true))
	if err != nil {
		return "", err
	}
	hash = reportHash(data)
	return hash, disk.Replace(f.catalog.State.Witness(hash), data, 0o600)
}

// loadReport is why an adoption that was only written into the ledger can't be enabled.
func (f *Foundry) loadReport(t ledger.Item) (witness.Report, bool) {
	var saved savedReport
	data, err := limit.ReadFile(f.catalog.State.Witness(t.Witness), limit.Message)
	ok := err == nil && reportHash(data) == t.Witness && jsonv2.Unmarshal(data, &saved) == nil
	return saved.Report, ok && saved.Version == 1 && saved.Digest == t.Digest && saved.Report.Verdict == witness.Passed
}
