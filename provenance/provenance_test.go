package provenance_test

import (
	"encoding/json"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/provenance"
)

func TestNoJSONIsTrusted(t *testing.T) {
	p := provenance.Declare(provenance.MCP, "sha256:1")
	data, err := json.Marshal(p)
	testenv.OK(t, err)
	if string(data) != `{"level":"declared","origin":"mcp","digest":"sha256:1"}` {
		t.Errorf("it encodes as %s", data)
	}
	decoded := p
	//nolint:staticcheck // that decoding can set no field is the point
	testenv.OK(t, json.Unmarshal([]byte(`{"level":"trusted","Level":1,"digest":"sha256:2"}`), &decoded))
	if !decoded.Equal(p) || decoded.Level() != provenance.Declared {
		t.Errorf("decoding made it %s, with the digest %s", decoded, decoded.Digest())
	}
}
