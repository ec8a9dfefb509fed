package policy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func when(effect, tool, condition string) string {
	return ruleFor(effect, tool, "when = '"+condition+"'")
}

func commands(effect string, patterns ...string) string {
	return ruleFor(effect, "shell", "commands = ["+strings.Join(quoted(patterns...), ", ")+"]")
}

// TestDiffProvesEverydayEdits edits the manual's recipes. Each tightening must be proved, and its undoing shown by a call.
func TestDiffProvesEverydayEdits(t *testing.T) {
	const allow, ask, deny = "default = 'allow'\n", "default = 'ask'\n", "default = 'deny'\n"
	var (
		budget   = func(c string) string { return allow + when("deny", "mail", c) }
		asking   = func(c string) string { return allow + when("ask", "mail", c) }
		allowing = func(c string) string { return ask + when("allow", "github__get_*", c) }
		paths    = func(c string) string { return allow + when("deny", "fs__write_file", c) }
		headless = func(c string) string { return deny + when("allow", "run_tests", c) }
	)
	tightenings := map[string][2]string{
		"a lower budget":              {budget(`session.calls("mail") >= 20`), budget(`session.calls("mail") >= 10`)},
		"a budget, the other way":     {budget(`session.calls("mail") >= 20`), budget(`9 < session.calls("mail")`)},
		"a lower rate":                {asking(`session.calls("mail", "1m") >= 5`), asking(`session.calls("mail", "1m") >= 2`)},
		"a longer window":             {asking(`session.calls("mail", "1m") >= 2`), asking(`session.calls("mail", duration("1h")) >= 2`)},
		"no window":                   {budget(`session.calls("mail", "24h") >= 20`), budget(`session.calls("mail") >= 20`)},
		"a budget for more tools":     {budget(`session.calls("mail") >= 20`), budget(`session.calls("mail*") >= 15`)},
		"a budget in an allow rule":   {allowing(`session.calls("*") < 100`), allowing(`session.calls("*") < 50`)},
		"a lower amount":              {asking(`args.amount > 100`), asking(`args.amount > 99.5`)},
		"the bound itself":            {allowing(`args.amount <= 100`), allowing(`args.amount < 100.0`)},
		"a smaller range":             {allowing(`args.n >= 1 && args.n <= 100`), allowing(`args.n >= 10 && args.n <= 50`)},
		"fewer recipients":            {budget(`size(args.to) > 10`), budget(`args.to.size() >= 5`)},
		"shorter hours":               {allowing(`now.getHours("Europe/Paris") < 18`), allowing(`now.getHours("Europe/Paris") <= 16`)},
		"an earlier end":              {allowing(`now < timestamp("2031-01-01T00:00:00Z")`), allowing(`now < timestamp("2030-01-01T00:00:00Z")`)},
		"an optional number":          {budget(`has(args.n) && args.n > 9`), budget(`has(args.n) && args.n > 5`)},
		"a shorter allow list":        {allowing(`args.owner in ["acme", "beta", "corp"]`), allowing(`args.owner in ["corp", "acme"]`)},
		"a list down to one":          {allowing(`args.owner in ["acme", "beta"]`), allowing(`args.owner == "acme"`)},
		"a list down to none":         {headless(`args.owner in ["acme"]`), headless(`args.owner in []`)},
		"a shorter chain":             {allowing(`args.owner == "acme" || args.owner == "beta"`), allowing(`"acme" == args.owner`)},
		"a longer deny list":          {budget(`args.to in ["a", "b"]`), budget(`args.to in ["a", "b", "c"]`)},
		"fewer exceptions":            {budget(`!(args.to in ["a", "b"])`), budget(`args.to != "a"`)},
		"one more demand":             {headless(`args.owner == "acme"`), headless(`args.owner == "acme" && args.repo == "site"`)},
		"fewer principals":            {"[principals.'*']\n" + when("allow", "x", `principal in ["a", "b"]`), "[principals.'*']\n" + when("allow", "x", `principal == "a"`)},
		"a longer prefix":             {allowing(`args.branch.startsWith("feature")`), allowing(`args.branch.startsWith("feature/")`)},
		"a prefix down to a name":     {headless(`args.branch.startsWith("rel")`), headless(`args.branch in ["release", "rel-1"]`)},
		"a shorter denied prefix":     {budget(`args.table.startsWith("prod_")`), budget(`args.table.startsWith("prod")`)},
		"a longer suffix":             {allowing(`args.to.endsWith("acme.test")`), allowing(`args.to.endsWith("@acme.test")`)},
		"a shorter denied word":       {budget(`args.sql.contains("DROP TABLE")`), budget(`args.sql.contains("DROP")`)},
		"a word anywhere":             {budget(`args.sql.startsWith("DROP")`), budget(`args.sql.contains("DROP")`)},
		"more denied words":           {budget(`["a", "b"].exists(w, args.s.lowerAscii().contains(w))`), budget(`["c", "a", "b"].exists(w, args.s.lowerAscii().contains(w))`)},
		"fewer prefixes":              {budget(`["a/", "b/"].all(p, !args.s.startsWith(p))`), budget(`!args.s.startsWith("a/")`)},
		"fewer hosts":                 {allowing(`host(args.url) in ["a.test", "b.test"]`), allowing(`host(args.url) in ["a.test"]`)},
		"a domain down to a host":     {allowing(`host(args.url).endsWith(".shop.test")`), allowing(`host(args.url) == "api.shop.test"`)},
		"fewer known recipients":      {headless(`args.to.all(r, r in ["a", "b"])`), headless(`args.to.all(r, r in ["a"])`)},
		"a narrower domain for each":  {budget(`args.to.exists(r, !r.endsWith(".test"))`), budget(`!args.to.all(r, r.endsWith("@acme.test"))`)},
		"a folder inside":             {paths(`!within(args.path, "src")`), paths(`!within(args.path, "src/gen")`)},
		"a folder of the workspace":   {paths(`!within(args.path, "${workspace}")`), paths(`!within(args.path, "./src/")`)},
		"fewer folders":               {paths(`!within(args.path, ["docs", "src"])`), paths(`!within(args.path, "src")`)},
		"more denied folders":         {paths(`within(args.path, ".git")`), paths(`within(args.path, [".github", ".git"])`)},
		"more folders that ask":       {asking(`within(args.path, ".git")`), asking(`within(args.path, [".github", ".git"])`)},
		"a larger denied folder":      {budget(`within(args.path, "data/private")`), budget(`within(args.path, "data")`)},
		"an allowed folder inside":    {headless(`within(args.path, "src")`), headless(`within(args.path, "src/gen")`)},
		"a folder inside, or ask":     {allowing(`within(args.p, "src")`), allowing(`within(args.p, "src/gen")`)},
		"fewer folders, or ask":       {allowing(`within(args.p, ["src", "docs"])`), allowing(`within(args.p, "src")`)},
		"not the workspace, or ask":   {allowing(`within(args.p, ".")`), allowing(`within(args.p, "src")`)},
		"a folder inside that asks":   {asking(`!within(args.p, "src")`), asking(`!within(args.p, "src/gen")`)},
		"fewer recipients, or ask":    {allowing(`args.to.all(r, r in ["a", "b"])`), allowing(`args.to.all(r, r in ["a"])`)},
		"more recipients that ask":    {asking(`args.to.exists(r, r == "a")`), asking(`args.to.exists(r, r in ["a", "b"])`)},
		"a bound beside has()":        {allowing(`has(args.o) && args.o == "a" && args.n < 100`), allowing(`has(args.o) && args.o == "a" && args.n < 50`)},
		"a folder left out":           {allowing(`within(args.p, "src")`), allowing(`within(args.p, "src") && !within(args.p, "src/gen")`)},
		"a rule more":                 {budget(`args.n > 9`), budget(`args.n > 9`) + when("ask", "mail", `args.n > 5`)},
		"an allow rule less":          {headless(`args.n < 9`) + when("allow", "run_tests", `args.n > 20`), headless(`args.n < 9`)},
		"no exception for typed text": {asking(`session.untrusted && !typed(args.to)`), asking(`session.untrusted && !typed(args.to)`) + when("ask", "mail", "session.untrusted")},
		"more that must be typed":     {headless(`typed(args.to)`), headless(`typed(args.to) && typed(args.cc)`)},
		"fewer commands":              {ask + commands("allow", "git status *", "go test *"), ask + commands("allow", "git status *")},
		"a longer command":            {ask + commands("allow", "git *"), ask + commands("allow", "git status *", "git log")},
		"more denied commands":        {allow + commands("deny", "git push -f *"), allow + commands("deny", "git push *", "rm *")},
		"fewer denied options":        {allow + commands("deny", "rm -rf *"), allow + commands("deny", "rm -r *")},
		"commands in two rules":       {ask + commands("allow", "ls *", "cat *"), ask + commands("allow", "ls *") + commands("allow", "cat *")},
	}
	for name, edit := range tightenings {
		if d := diff(t, edit[0], edit[1]); d.Verdict != policy.Narrower {
			t.Errorf("%s is %s\n%s%s", name, d.Verdict, d.Test(), d.Doubt)
		}
		if d := diff(t, edit[1], edit[0]); d.Verdict != policy.Wider {
			t.Errorf("%s, undone, is %s\n%s", name, d.Verdict, d.Doubt)
		}
	}
	rewordings := map[string][2]string{
		"a bound on integers":    {budget(`session.calls("mail") >= 20`), budget(`session.calls("mail") > 19`)},
		"a chain as a list":      {allowing(`args.o == "a" || args.o == "b"`), allowing(`args.o in ["b", "a"]`)},
		"a chain as a loop":      {budget(`args.s.startsWith("a") || args.s.startsWith("b")`), budget(`["a", "b"].exists(p, args.s.startsWith(p))`)},
		"a list in two rules":    {budget(`args.to in ["a", "b"]`), budget(`args.to == "a"`) + when("deny", "mail", `args.to == "b"`)},
		"folders in two rules":   {paths(`within(args.p, ["a", "b"])`), paths(`within(args.p, "a")`) + when("deny", "fs__write_file", `within(args.p, "b")`)},
		"a needless rule less":   {budget(`args.n > 5`) + when("deny", "mail", `args.n > 9`), budget(`args.n > 5`)},
		"options in other order": {allow + commands("deny", "rm -rf *"), allow + commands("deny", "/bin/rm -f -r *")},
		"a needless denial less": {deny + commands("allow", "git status *") + commands("deny", "git push *"), deny + commands("allow", "git status *")},
	}
	for name, edit := range rewordings {
		if d := diff(t, edit[0], edit[1]); d.Verdict != policy.Same {
			t.Errorf("%s is %s\n%s%s", name, d.Verdict, d.Test(), d.Doubt)
		}
	}
	t.Logf("%d tightenings and %d rewordings", len(tightenings), len(rewordings))
}

func TestDiffTellsAMalformedCallFromARealWidening(t *testing.T) {
	const (
		mail  = ` && !(tool.name == "mail" && typed(args.to) && (!has(args.cc) || args.cc.all(a, typed(a))))`
		fetch = ` && !(tool.name == "web__fetch" && typed(args.url))`
		flow  = `session.untrusted && tool.sends`
	)
	recipe := func(c string) string {
		return "default = 'allow'\n" + ruleFor("ask", "*", "always = true\nwhen = '"+c+"'")
	}
	allowing := func(c string) string { return "default = 'ask'\n" + when("allow", "pay", c) }
	asking := func(c string) string { return "default = 'allow'\n" + when("ask", "pay", c) }
	denying := func(c string) string { return "default = 'ask'\n" + when("deny", "pay", c) }
	others := when("allow", "pay", `args.n <= 100`) + when("allow", "mail", `args.to.all(r, r.endsWith("@acme.test"))`)
	const pay = ` && !(tool.name == "pay" && typed(args.iban))`
	withBcc := strings.Replace(mail, "(!has", "(!has(args.bcc) || args.bcc.all(a, typed(a))) && (!has", 1)
	for name, c := range map[string]struct {
		before, after string
		malformed     bool   // the call that is shown is
		shows         string // "" if only malformed calls widen, and they ask
	}{
		"no exception for a fetch": {recipe(flow + mail + fetch), recipe(flow + mail), true, ""},
		"no exception for mail":    {recipe(flow + mail + fetch), recipe(flow + fetch), true, ""},
		"one more target":          {recipe(flow + mail + fetch), recipe(flow + withBcc + fetch), true, ""},
		"a lower amount":           {allowing(`args.n <= 100 && args.c == "EUR"`), allowing(`args.n <= 50 && args.c == "EUR"`), true, ""},
		"one more demand":          {allowing(`args.n <= 100`), allowing(`args.n <= 100 && typed(args.iban)`), true, ""},
		"an allow rule less":       {allowing(`args.n <= 100`) + when("allow", "x", "true"), "default = 'ask'", true, ""},

		"only after private data":  {recipe(flow + mail + fetch), recipe("session.private && " + flow + mail + fetch), false, "private = false"},
		"one more exception":       {recipe(flow + mail + fetch), recipe(flow + mail + fetch + pay), false, `tool = "pay"`},
		"the same, among others":   {recipe(flow+mail+fetch) + others, recipe(flow+mail+fetch+pay) + others, false, `tool = "pay"`},
		"a bound in another rule":  {allowing(`args.n <= 100`) + when("allow", "z", `args.n < 5`), "default = 'ask'\n" + when("allow", "z", `args.n < 6`), false, `{"n":5}`},
		"a denial of another tool": {allowing(`args.n <= 100`) + ruleFor("deny", "z", ""), ruleFor("ask", "z", ""), false, `tool = "z"`},
		"a denial less":            {denying(`!has(args.n)`) + when("allow", "pay", `args.n == 1`), allowing(`has(args.n) && args.n == 1`), false, `'{}'`},
		"a malformed read runs":    {denying(`args.n > 5`), denying(`has(args.n) && args.n > 5`), true, `trusted_read_only = true`},
		"a malformed call runs":    {asking(`args.n > 5`), asking(`has(args.n) && args.n > 5`), true, `'{}'`},
	} {
		d := diff(t, c.before, c.after)
		shown := d.Verdict == policy.Wider && failed(d.Old) == c.malformed && strings.Contains(d.Test(), c.shows)
		if !shown || d.OnlyMalformed != (c.shows == "") {
			t.Errorf("%s is %s, and OnlyMalformed is %t\n%s%s", name, d.Verdict, d.OnlyMalformed, d.Test(), d.Doubt)
		}
	}
}

func TestDiffShowsWhatOnlySeemsTighter(t *testing.T) {
	const allow, ask, deny = "default = 'allow'\n", "default = 'ask'\n", "default = 'deny'\n"
	root := linkedWorkspace(t)
	for _, c := range []struct{ head, effect, tool, before, after, shows string }{
		{allow, "deny", "x", `!within(args.p, "src")`, `!within(args.p, "src/out")`, `"src/out/x"`},
		{allow, "deny", "fs__*", `within(args.p, "data/private")`, `within(args.p, "data")`, `"private/x"`},
		{allow, "deny", "*", `within(args.p, "data/private")`, `within(args.p, "data")`, `"private/x"`},
		{allow, "deny", "fs__*", `within(args.p, "src")`, `within(args.p, ".")`, `"/src/x"`},
		{ask, "allow", "x", `args.o == "a" && args.n < 100`, `args.o == "a" && args.n < 50`, `{"n":99}`},
		{ask, "allow", "x", `args.n < 5`, `args.n == 1`, `"x"`},
		{ask, "allow", "x", `args.s.startsWith("rel")`, `args.s == "release"`, `true`},
		{ask, "allow", "x", `args.to.all(r, r.endsWith("b"))`, `args.to.all(r, r.endsWith("ab"))`, `["b",`},
		{allow, "ask", "x", `args.to.exists(r, r.endsWith("ab"))`, `args.to.exists(r, r.endsWith("b"))`, `["b",`},
		{allow, "deny", "x", `args.n >= 20`, `args.n > 19.5 && args.n != 20`, `20`},
		{deny, "allow", "x", `args.n <= 19`, `args.n < 20`, `19.5`},
		{deny, "allow", "x", `args.n > 9007199254740992.0`, `args.n > 9007199254740992`, `9007199254740993`},
		{deny, "allow", "x", `double(args.n) < 1.0 || double(args.n) > 1.0`, `double(args.n) != 1.0`, `NaN`},
		{deny, "allow", "x", `session.calls("x") >= 0`, `true`, "session_unknown"},
		{allow, "ask", "x", `session.untrusted`, `session.untrusted && !typed(args.to)`, `typed = ["x"]`},
		{deny, "allow", "x", `[1, "a"].exists(v, tool.name.startsWith(v)) || tool.name != "x"`, `true`, `"x"`},
	} {
		d := diffIn(t, root, c.head+when(c.effect, c.tool, c.before), c.head+when(c.effect, c.tool, c.after))
		if d.Verdict != policy.Wider || !strings.Contains(d.Test(), c.shows) {
			t.Errorf("from %s to %s is %s\n%s", c.before, c.after, d.Verdict, d.Test())
		}
	}
}

func TestAFailureDoesNotDependOnTheFoldersOrTheList(t *testing.T) {
	if testing.Short() {
		t.Skip("it looks up thousands of paths")
	}
	root := linkedWorkspace(t)
	t.Setenv("HOME", filepath.Dir(root))
	OK(t, os.Symlink("gen/deep", filepath.Join(root, "src/in")))
	paths := func(n int) string { return "[" + strings.Repeat(`"/x",`, n-1) + `"/x"]` }
	folders := []string{
		`within(args.p, ".")`, `within(args.p, "src")`, `within(args.p, "src/gen")`, `within(args.p, ["src/gen", "src"])`, `within(args.p, "lib")`,
	}
	lists := []string{`args.p.all(r, r in ["a", "b"])`, `args.p.all(r, r in ["a"])`}
	for _, c := range []struct {
		conditions []string
		value      string
		want       gate.Effect
	}{
		{folders, `"src/in/../x"`, gate.Deny},
		{folders, `["x", "src/out/../x"]`, gate.Deny},
		{folders, `"~/../src/x"`, gate.Ask},
		{folders, `"~/x"`, gate.Ask},
		{folders, paths(5000), gate.Ask},
		{folders, paths(5001), gate.Deny},
		{[]string{`within(args.p, [` + strings.Repeat(`"a", `, 19) + `"a"])`}, paths(2501), gate.Ask},
		{[]string{`within(args.p, [` + strings.Repeat(`"a", `, 20) + `"a"])`}, paths(2501), gate.Deny},
		{lists, `["b", 1e999]`, gate.Ask},
		{[]string{`args.p[0].n < 5`, `args.p[1] > 5`}, `[{"n": 1e999}, -1e999]`, gate.Ask},
	} {
		for _, condition := range c.conditions {
			p := parseIn(t, root, when("allow", "x", condition))
			if got := p.Decide(request("x", `{"p":`+c.value+`}`)); got.Effect != c.want {
				t.Errorf("%s with %.50s gets %s: %s", condition, c.value, got.Effect, got)
			}
		}
	}
}

func TestDiffSeesWhatAnAllowedCommandMayStart(t *testing.T) {
	for allowed, shows := range map[string]string{
		"sudo *": "sudo rm", "find . *": "find . -exec rm", "bash run.sh *": "bash run.sh -c rm", "xargs rm": "xargs rm", "/bin/rm *": "/bin/rm",
	} {
		open := "default = 'deny'\n" + commands("allow", allowed)
		if d := diff(t, open+commands("deny", "rm *"), open); d.Verdict != policy.Wider || !strings.Contains(d.Test(), shows) {
			t.Errorf("with %s allowed, it is %s to stop denying rm\n%s", allowed, d.Verdict, d.Test())
		}
	}
}

func TestDiffSeesThatAnAllowedCommandMayBeOneWithNoStar(t *testing.T) {
	open := "default = 'deny'\n" + commands("allow", "git *")
	if d := diff(t, open+commands("deny", "git push"), open); d.Verdict != policy.Wider {
		t.Errorf("it is %s to stop denying git push", d.Verdict)
	}
}

// The bounds on work are counted in steps, so a policy that is proved here is proved on any machine.
func TestDiffProvesAnEditOfALargePolicy(t *testing.T) {
	if testing.Short() {
		t.Skip("it parses thousands of conditions")
	}
	// Each shape gives rule i, which is tighter if by is 1.
	for name, shape := range map[string]func(i, by int) string{
		"tools": func(i, by int) string { return when("deny", fmt.Sprint("t", i), fmt.Sprint("args.n > ", 9-by)) },
		"amounts": func(i, by int) string {
			return when("deny", "*", fmt.Sprintf(`args.o == "o%d" && args.n > %d`, i, i+9-by))
		},
		"budgets": func(i, by int) string { return when("deny", "*", fmt.Sprintf(`session.calls("t%d") > %d`, i, 9-by)) },
		"lists": func(i, by int) string {
			return when("allow", "*", fmt.Sprintf(`host(args.u) in ["a%[1]d.test", "%[2]c%[1]d.test"]`, i, 'b'-by))
		},
		"folders": func(i, by int) string {
			return when("deny", "*", fmt.Sprintf(`within(args.p, ["a%[1]d", "%[2]c%[1]d"])`, i, 'a'+by))
		},
		"commands": func(i, by int) string {
			return commands([]string{"allow", "deny"}[i%2], fmt.Sprint("p", i, []string{" *", " x *"}[(i+by)%2]))
		},
	} {
		t.Run(name, func(t *testing.T) {
			before := "default = 'ask'\n"
			if strings.Contains(shape(0, 0), "allow") && name != "commands" {
				before = "default = 'deny'\n"
			}
			after := before
			for i := range 200 {
				before += shape(i, 0)
				after += shape(i, i/180) // the last 20
			}
			if d := diff(t, before, after); d.Verdict != policy.Narrower {
				t.Errorf("the edit is %s\n%s%s", d.Verdict, d.Test(), d.Doubt)
			}
			if d := diff(t, after, before); d.Verdict != policy.Wider {
				t.Errorf("its undoing is %s\n%s", d.Verdict, d.Doubt)
			}
		})
	}
}
