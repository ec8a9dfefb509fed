package toolname_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/toolname"
)

func TestAServersNameMayHoldTheSeparator(t *testing.T) {
	name := toolname.Join("a__b", "c")
	if local, ok := toolname.Local("a__b", name); !ok || local != "c" {
		t.Errorf("Local = %q, %t", local, ok)
	}
	if server, local := toolname.Split(name); server != "a" || local != "b__c" {
		t.Errorf("Split = %q, %q", server, local)
	}
	if toolname.Under("a", "ab__c") {
		t.Error("a tool of ab is taken for one of a")
	}
}
