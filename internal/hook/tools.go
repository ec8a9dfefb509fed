package hook

import "github.com/toolgrade/toolgrade/gate"

// A clientTool is what the hook knows of a tool that no serve has.
type clientTool struct {
	labels     gate.Labels
	touches    touch
	keepsBooks bool // it reaches nothing but the conversation, and the client's own lists
}

// A touch is the way in which a tool's arguments lead to files.
type touch int

const (
	nothing   touch = iota
	byPath          // file_path, notebook_path or path
	byNames         // path, and the glob in pattern
	bySearch        // path and glob, and all that lies below
	byCommand       // the words of command
)

var (
	everyLabel = gate.Labels{Private: true, Untrusted: true, Sends: true}
	readsFiles = gate.Labels{Private: true}
	fetches    = gate.Labels{Untrusted: true, Sends: true}
	books      = clientTool{keepsBooks: true}
)

// ownTools are Claude Code's, under the names that its hooks are given.
var ownTools = map[string]clientTool{
	"Read":         {labels: readsFiles, touches: byPath},
	"Edit":         {labels: readsFiles, touches: byPath},
	"MultiEdit":    {labels: readsFiles, touches: byPath},
	"NotebookEdit": {labels: readsFiles, touches: byPath},
	"Write":        {touches: byPath},
	"Glob":         {labels: readsFiles, touches: byNames},
	"Grep":         {labels: readsFiles, touches: bySearch},
	"Bash":         {labels: everyLabel, touches: byCommand},
	"Monitor":      {labels: everyLabel, touches: byCommand},
	"WebFetch":     {labels: fetches},
	"WebSearch":    {labels: fetches},

	// What these set going makes calls of its own, each of which comes to the hook.
	"Agent":          {},
	"Task":           {},
	"Workflow":       {},
	"Skill":          {},
	"CronCreate":     {},
	"ScheduleWakeup": {},
	// These change the checkout, and read and send nothing.
	"EnterWorktree": {},
	"ExitWorktree":  {},

	// These pass the model's words out of the conversation, or bring others' into it.
	"PushNotification":  {labels: gate.Labels{Sends: true}},
	"SendFeedback":      {labels: gate.Labels{Sends: true}},
	"ReadNotifications": {labels: gate.Labels{Private: true, Untrusted: true}},

	"AskUserQuestion":          books,
	"CronDelete":               books,
	"CronList":                 books,
	"EnterPlanMode":            books,
	"ExitPlanMode":             books,
	"ListAgents":               books,
	"OfferChromeSetup":         books,
	"ProposeGoal":              books,
	"ProposeSkills":            books,
	"ReportFindings":           books,
	"ShowOnboardingRolePicker": books,
	"TaskCreate":               books,
	"TaskGet":                  books,
	"TaskList":                 books,
	"TaskStop":                 books,
	"TaskUpdate":               books,
	"TodoWrite":                books,
	"ToolSearch":               books,
}

// ownTool returns what is known of a tool. One that is not listed can do anything: any MCP tool, those
// that read a server's resources, and those that reach other sessions or the user's account.
func ownTool(name string) clientTool {
	if tool, known := ownTools[name]; known {
		return tool
	}
	return clientTool{labels: everyLabel}
}
