package workspace

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// An Admission is init's leave to start one server's command.
type Admission struct {
	name    string
	powers  launch.Process
	code    string
	source  string
	vouched bool
	doubt   string
}

// Admit refuses a server whose command, environment or address is new or changed, or whose
// filter may offer a tool that the recorded one does not.
func (a *Accepted) Admit(s Server) (Admission, error) {
	const notStarted = "the server %s is not started: "
	if s.Entry != "" && a.Servers[s.Name] != s.entryDigest() {
		err := fmt.Errorf(notStarted+"its entry is new or changed since setup", s.Name)
		return Admission{}, runSetup(hint.Mark(err, ErrNotAccepted))
	}
	if a.Servers[s.Name] != s.entryDigest() {
		return Admission{}, notAccepted(notStarted+"its entry is new or changed since init", s.Name)
	}
	if s.EnvFile != "" && a.EnvFiles[s.Name] != s.SteeringDigest(a.checkout) {
		file := text.Line(s.EnvFile)
		err := fmt.Errorf(notStarted+"what it takes from %s has changed since init", s.Name, file)
		return Admission{}, runInit(hint.Mark(err, ErrNotAccepted), "read "+file)
	}
	if !s.Tools.within(a.Tools[s.Name]) {
		const wider = "its include_tools or exclude_tools may offer more than init showed"
		return Admission{}, notAccepted(notStarted+wider, s.Name)
	}
	return Admission{
		name: s.Name, powers: a.Powers[s.Name], code: a.Code.Servers[s.Name], source: a.Code.Source, vouched: a.vouched,
	}, nil
}

// AdmitInDoubt is for a server that a client has started, and that [Accepted.Admit] refuses. It may
// still take a call that a person allows, with no more power than was recorded. a may be nil.
func (a *Accepted) AdmitInDoubt(s Server, doubt string) Admission {
	admission := Admission{name: s.Name, powers: s.Process, doubt: doubt}
	if a == nil {
		return admission
	}
	if recorded, has := a.Powers[s.Name]; has {
		admission.powers = recorded
		admission.powers.Cwd = s.Process.Cwd
	}
	return admission
}

// Doubt says why each call of the server has to ask a person, or is "".
func (a Admission) Doubt() string { return a.doubt }

// Code returns the sum of the server's code in the workspace when init ran, or "" if it had none.
func (a Admission) Code() string { return a.code }

// Source returns [Code.Source] as init recorded it.
func (a Admission) Source() string { return a.source }

// Vouched reports whether the server is a service's, whose code is the host's word and needs no showing.
func (a Admission) Vouched() bool { return a.vouched }

// Shown returns the server's keys that give power, as init showed them.
func (a Admission) Shown() launch.Process { return a.powers }

// Covers refuses to start an entry with a power that init has not shown.
func (a Admission) Covers(entry launch.Process, confined bool) error {
	if samePowers(a.powers, entry, confined) {
		return nil
	}
	return notAccepted("what the entry of %s lets it reach has changed since init", a.name)
}

func samePowers(a, b launch.Process, confined bool) bool {
	encode := func(p launch.Process) string {
		// What came from a TOML or a JSON file always encodes.
		data, _ := json.Marshal(powers(p, confined), json.Deterministic(true))
		return string(data)
	}
	return encode(a) == encode(b)
}

// powers returns the keys that give a process power, beside those in the entry's digest.
// It names the ones that don't, so that a new key counts unless it is listed here.
func powers(p launch.Process, confined bool) launch.Process {
	p.Command, p.Env, p.Files, p.Tolerate = nil, nil, nil, nil
	if !confined { // it has the network and every file anyway, and nothing would bind it
		p.Network = false
		p.Holds = nil
		p.Reads, p.Hide, p.Egress = nil, nil, nil
		p.Limits = launch.Limits{}
	}
	return p
}

func notAccepted(format, server string) error {
	return runInit(hint.Mark(fmt.Errorf(format, server), ErrNotAccepted), "read its entry")
}

// NoServer is the error for a name that no server in the config has.
func NoServer(name string) error {
	return runInit(fmt.Errorf("there is no server %q", name), "add it to "+File)
}
