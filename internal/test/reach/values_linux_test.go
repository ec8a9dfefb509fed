package reach_test

import (
	"errors"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

const commit = "9f8a7b6c5d4e3f2a1b0c9d8e9f8a7b6c5d4e3f2a"

func TestWhatIsWrittenOutNeedsANameOrAMakeToBeASecret(t *testing.T) {
	testspace.Sandbox(t)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOUBT", "hush1a2b3c4d5e6f7a8b")
	h := testspace.New(t, testspace.Files{testspace.Manifest("tool"): `name = "tool"
command = ["sh", "-c", 'env; echo "word $0"', "` + commit + `"]
read_only = true
[env]
JIRA_KEY = "SHOP-123"
SINCE = "` + commit + `"
UNTIL = "${NOT_SET:-` + commit + `}"
DOUBT = "${DOUBT}"
MADE = "shpat_hush2a2b3c4d5e6f7a8b"
SHOP_KEY = "hush3a2b3c4d5e6f7a8b"
`}).Open()
	h.Trust("tool")
	printed := h.Run("tool", "")
	says(t, printed, "JIRA_KEY=SHOP-123", "SINCE="+commit, "UNTIL="+commit, "word "+commit)
	lacks(t, printed, "hush")
}

func TestAnEntryMakesASecretOfWhatIsWrittenOut(t *testing.T) {
	testspace.Sandbox(t)
	t.Setenv("HOME", t.TempDir())
	h := testspace.New(t, testspace.Files{testspace.Manifest("tool"): `name = "tool"
command = ["sh", "-c", 'env; echo "word $0"', "hush1a2b3c4d5e6f7a8b"]
read_only = true
env = { X = "hush2a2b3c4d5e6f7a8b" }
egress = [{ host = "a.test", secrets = ["X", "command"] }]
`}).Open()
	h.Trust("tool")
	lacks(t, h.Run("tool", ""), "hush")
}

func TestAFailedWitnessNamesHoldsAndAHeldCommitIsPrinted(t *testing.T) {
	testspace.Sandbox(t)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("BASE", commit)
	t.Setenv("OPAQUE", "hush1a2b3c4d5e6f7a8b")
	const body = `case $BASE in 9f8a7b6c*) env;; *) exit 1;; esac`
	const env = "env = { BASE = \"${BASE}\", TOKEN = \"${OPAQUE}\" }\n"
	s := testspace.New(t, testspace.Script("tool", body, env))
	says(t, toolgrade(t, s, 1, "adopt", "tool"), "only a placeholder for BASE, TOKEN", `holds = ["BASE", "TOKEN"]`)

	h := testspace.New(t, testspace.Script("tool", body, env+`holds = ["BASE", "TOKEN"]`)).Open()
	h.Trust("tool")
	says(t, h.Run("tool", ""), "BASE="+commit, "TOKEN=[withheld]")

	s = testspace.New(t, testspace.Script("tool", "exit 1", env+`egress = [{ host = "a.test", secrets = ["BASE", "TOKEN"] }]`))
	lacks(t, toolgrade(t, s, 1, "adopt", "tool"), "holds =")

	s = testspace.New(t, testspace.Files{testspace.Config: "[servers.shop]\ncommand = [\"false\"]\n" + env})
	says(t, toolgrade(t, s, 2, "adopt", "shop"), `holds = ["BASE", "TOKEN"]`)
}

func TestDoctorNamesAnOldEnablementThatLacksAValue(t *testing.T) {
	h := atHome(t, testspace.Script("tool", "echo done", `env = { TOKEN = "hush-1" }`)).Open()
	enableAsBefore(t, h, "tool")
	says(t, toolgrade(t, h.Space, 0, "doctor"), "only a placeholder for TOKEN", `holds = ["TOKEN"]`, "toolgrade adopt tool")
	h.Trust("tool")
	lacks(t, toolgrade(t, h.Space, 0, "doctor"), "placeholder")
}

func TestAListedHostThatLacksASecretIsNotOfferedAsTolerated(t *testing.T) {
	withServices(t, func(i *island.Island) {
		const body = `curl -sSf -H "X-Api-Key: $A" https://a.test/`
		s := testspace.New(t, testspace.Script("tool", body, twoTokens+`egress = [{ host = "a.test" }]`))
		printed := toolgrade(t, s, 1, "adopt", "tool")
		says(t, printed, "it tried to send A to a.test", "if it should send that there", `secrets = ["A"]`)
		lacks(t, printed, "tolerate", "should reach")
	})
}

func TestAPlainSettingInTheEnvFileIsFree(t *testing.T) {
	testspace.Sandbox(t)
	t.Setenv("HOME", t.TempDir())
	config := shopEntry + "env_file = \"vars\"\nenv.REGION = \"${REGION}\"\n"
	s := testspace.New(t, testspace.Files{testspace.Config: config, "vars": "REGION=eu\n"})
	s.Open().Trust("shop")
	for value, steers := range map[string]bool{
		"eu-west-1": false, "gpt-4o": false, "0.5": false, "en_US.UTF-8": false, "Europe/Berlin": false,
		"other.test": true, "other.test/eu": true, "--inspect": true, "../x": true, "/tmp/x": true, "10.0.0.1": true,
	} {
		s.Write("vars", "REGION="+value)
		_, err := s.Open().Try("shop__look", "")
		if errors.Is(err, workspace.ErrNotAccepted) != steers || (err != nil) != steers {
			t.Errorf("%s: %v", value, err)
		}
	}
}
