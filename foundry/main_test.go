package foundry_test

import (
	"os"
	"testing"

	"github.com/toolgrade/toolgrade/internal/mcptest"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	os.Exit(m.Run())
}
