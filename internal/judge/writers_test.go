package judge_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/judge"
)

func TestOnlyAWriterThatWasSeenOutsideLeavesReadsAlone(t *testing.T) {
	seen := judge.Recipe{Findings: judge.Findings{Writers: &judge.Writers{Outside: []string{"put"}}}}
	if seen.MayKeepInMemory("put") || !seen.MayKeepInMemory("new") {
		t.Error("the signed list is not what decides")
	}
	if !(judge.Recipe{}).MayKeepInMemory("put") {
		t.Error("a record with no list gives a writer the benefit of the doubt")
	}
	if (judge.Recipe{Stateless: true}).MayKeepInMemory("put") {
		t.Error("stateless does not count")
	}
}
