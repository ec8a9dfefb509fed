package adopt

import (
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/provenance"
)

func TestWhichNamesSayThatTheyRead(t *testing.T) {
	const reads = `get_issue listChannels API-get-user slack_list_channels brave_web_search issue_get get_post
		list_pull_requests get_workflow_run describe_table maps_place_details searchDocs READ_FILE`
	const others = `query run_query create_list add_to_list list_update update_status search_and_replace
		get_or_create find_and_update mark_read download_file get_next_ticket forget budget set_view`
	for _, name := range strings.Fields(reads + " " + others) {
		if want := slices.Contains(strings.Fields(reads), name); soundsLikeARead(name, "") != want {
			t.Errorf("%s names a read: %t", name, !want)
		}
	}
}

func TestADescriptionCountsOnlyForANameWithNoVerb(t *testing.T) {
	for tool, want := range map[string]bool{
		"directions: Gets a route": true, "orders: List the orders": true, "orders: Place an order": false,
		"pop_job: Get a job": false, "run_query: Search the rows": false, "find_and_fix: Find a fault": false,
	} {
		if name, description, _ := strings.Cut(tool, ": "); soundsLikeARead(name, description) != want {
			t.Errorf("%s is a likely read: %t", tool, !want)
		}
	}
}

func TestAToolThatSaysItIsNoReadIsNeverLikely(t *testing.T) {
	var tools []contract.ToolContract
	for name, claims := range map[string]contract.Claims{
		"get_a": {}, "get_b": {ReadOnly: contract.No}, "get_c": {Destructive: contract.Yes}, "get_d": {}, "get_e": {},
	} {
		c, err := contract.New(contract.Spec{Name: "s__" + name, Server: "s", Claims: claims, Origin: provenance.MCP})
		testenv.OK(t, err)
		tools = append(tools, c)
	}
	entry := workspace.Server{Name: "s", ReadOnly: []string{"get_d"}, Witness: []workspace.Case{{Tool: "get_e"}}}
	if got := LikelyReads(entry, tools); !slices.Equal(got, []string{"get_a"}) {
		t.Errorf("likely: %q", got)
	}
}

func TestAToolThatTakesAPlaceForItsOutputIsNeverLikely(t *testing.T) {
	const input = `{"type": "object", "properties": {"params": {"properties": {"outputDir": {"type": "string"}}}}}`
	c, err := contract.New(contract.Spec{Name: "s__get_logs", Server: "s", Input: []byte(input), Origin: provenance.MCP})
	testenv.OK(t, err)
	if got := LikelyReads(workspace.Server{Name: "s"}, []contract.ToolContract{c}); got != nil {
		t.Errorf("likely: %q", got)
	}
}
