package secret

import (
	"strings"
	"testing"
)

func TestACopyOfAnEnvFileHasOnlyWhatIsHarmless(t *testing.T) {
	for file, want := range map[string]string{
		"\uFEFFREGION=eu\r\nexport PAGE_SIZE = \"5\" # hush\n":    "REGION=eu\nPAGE_SIZE=5\n",
		"DIR='/my files'\nNO_VALUE=\nURL=http://localhost:80":     "DIR='/my files'\nNO_VALUE=\nURL=http://localhost:80\n",
		"URL=https://api.shop.test/v1":                            "URL=https://api.shop.test/v1\n",
		"# OLD=hush\nhush\nhushAb3=\nHUSH42==\nghp_hush12345=":    "",
		"DB_PASSWORD=hush\nA=hush#1\nB='x'hush\nTEAM=hush":        "DB_PASSWORD=?\nA=?\nB=?\nTEAM=?\n",
		"DB=postgres://u:hush@db/x\nH=https://ntfy.test/hush":     "DB=postgres://?.invalid\nH=https://?.invalid\n",
		"A=\"x\nB=hush\n\"\nC='x\nD=hush'\nE=x\\\nF=hush\nG=1":    "A=?\nC=?\nE=?\nG=1\n",
		"A=1\nB=\"never closed\nC=hush":                           "A=1\n",
		"REGION: eu\nDB_PASSWORD: hush\nNO_VALUE= # hush\nB=`eu`": "REGION: eu\nDB_PASSWORD: ?\nNO_VALUE=\nB=eu\n",
		"SET_TOKEN=hush": "",
	} {
		got := EnvCopy([]byte(file), []string{"TEAM"}, []string{"SET_TOKEN=given"})
		if got = strings.ReplaceAll(got, notGiven, "?"); got != want {
			t.Errorf("the copy of %q is %q, want %q", file, got, want)
		}
	}
}
