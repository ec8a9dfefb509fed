package reach_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

const dotenv = "REGION=eu\nSHOP_TOKEN=hush-4f9a8b7c\nTEAM=hush\n"

// loader returns a workspace whose server loads a file as it starts, and ends if that is refused.
func loader(file, keys string) testspace.Files {
	return testspace.Files{
		testspace.Config: "[servers.shop]\ncommand = [\"sh\", \"srv/start.sh\"]\n" + keys,
		"srv/start.sh":   `LOADED=$(cat ` + file + ` 2>&1) || case $LOADED in *denied*) exit 1;; esac; export LOADED; exec shop`,
		"docs/guide":     "",
	}
}

func TestAServerLoadsTheHarmlessPartOfAnEnvFileAsItStarts(t *testing.T) {
	testspace.Sandbox(t)
	const declared = `env = { GROUP = "${TEAM}" }` + "\n" + `egress = [{ host = "api.shop.test", secrets = ["GROUP"] }]` + "\n"
	t.Setenv("TEAM", "other")
	narrow := `reads = ["docs", "` + filepath.Dir(testenv.Program(t, "shop")) + `"]`
	for name, c := range map[string]struct {
		at, opens, keys string
		empty           bool
	}{
		"in the root":           {at: ".env", opens: ".env"},
		"that is its env_file":  {at: ".env", opens: ".env", keys: `env_file = ".env"`},
		"beside its program":    {at: "srv/.env.local", opens: `"${0%/*}/.env.local"`},
		"that hide names":       {at: ".env", opens: ".env", keys: `hide = [".env"]`, empty: true},
		"that reads leaves out": {at: ".env", opens: ".env", keys: narrow, empty: true},
	} {
		t.Run(name, func(t *testing.T) {
			files := loader(c.opens, declared+c.keys)
			files[c.at] = dotenv
			h := testspace.New(t, files).Open()
			h.Trust("shop")
			printed := h.Run("shop__look", shell(`echo "[$LOADED]"; cat `+c.at))
			want := "[REGION=eu\nSHOP_TOKEN=withheld-by-toolgrade\nTEAM=withheld-by-toolgrade]"
			if c.empty {
				want = "[]"
			}
			says(t, printed, want, "Permission denied")
			lacks(t, printed, "hush")
			review, err := h.Foundry().Review(t.Context(), "shop")
			testenv.OK(t, err)
			lacks(t, strings.Join(review.Notes, "\n"), "refused reading")
		})
	}
}

func TestAnEnvFileThatAppearsStopsNoEnabledServer(t *testing.T) {
	testspace.Sandbox(t)
	h := testspace.New(t, loader(".env", "")).Open()
	h.Trust("shop")
	says(t, h.Run("shop__look", shell(`echo "$LOADED"`)), "No such file")
	testenv.OK(t, os.WriteFile(h.Path(".env"), []byte(dotenv), 0o600))
	says(t, h.Run("shop__look", shell(`echo "$LOADED"`)), "REGION=eu")
}

func TestALinkNamedLikeAnEnvFileShowsNoOtherSecret(t *testing.T) {
	testspace.Sandbox(t)
	files := loader(".env", "")
	files["credentials"] = "user=hush\n"
	h := testspace.New(t, files).Open()
	testenv.OK(t, os.Symlink("credentials", h.Path(".env")))
	h.Trust("shop")
	says(t, h.Run("shop__look", shell(`echo "[$LOADED]"`)), "[]")
}
