package toolgrade

import (
	"cmp"
	"context"
	"fmt"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/manifest"
)

// AdoptOptions change [Workspace.Adopt]. The zero value adopts each name as it is written.
type AdoptOptions struct {
	foundry.AdoptOptions

	// AllowHosts are allowed with no question, each as NAME, NAME:PORT or *.DOMAIN. One is added to a
	// tool's egress only once that tool has asked for it, since it gets the tool's secrets.
	AllowHosts []string
	// AllowPrivate are hosts that may have a loopback or private address, once a witness has found that one does.
	AllowPrivate []string
	// AllowRequests count as reads, on the caller's word, which nothing checks. Each is written as
	// "POST HOST/PATH", and is added to a tool's read_requests only once its witness was refused it.
	AllowRequests []string
	// AllowReads are files and folders, each as the key reads would have it. One is added to a tool's reads once
	// its witness was refused it, or something in it. A hidden file is added only if it is named exactly. One that
	// does not exist, and that no name turns out to need, is an error that wraps [io/fs.ErrNotExist].
	AllowReads []string
	// AddUnasked adds AllowHosts and AllowReads even if the tool does not ask, for one that a person has
	// named with them. A host still gets only the secrets that a witness saw sent to it.
	AddUnasked bool

	// Consent is for names that no person has chosen one by one, since a pull may have added any of them.
	// With none, each witness runs, even an unconfined one, and nothing is added but what is allowed above.
	Consent Consent

	// Done, if not nil, is told of each outcome as it comes.
	Done func(Adoption)
}

// Consent is whoever can be asked during an adoption.
type Consent interface {
	// MayWitness is asked before a witness that would be given a host, a variable or a path, that
	// is not confined, or that has a case which may write. An error skips that name, and its outcome wraps it.
	MayWitness(ctx context.Context, q WitnessQuestion) error
	// MayReach is asked about a host that a tool has asked for, with the secrets that it sent there.
	MayReach(ctx context.Context, q ReachQuestion) bool
	// MayVouch is asked about what rests on a person's word alone, for a host that is allowed: that it
	// may have a private address, or that one request to it only reads.
	MayVouch(ctx context.Context, q ReachQuestion) bool
	// MayRead is asked about a path that a tool was refused, even if it passed without: it may have
	// taken that for an empty folder. It is never asked about a hidden one.
	MayRead(ctx context.Context, name, path string) bool
}

// A ReachQuestion is what a tool was refused on the network. Its texts come from tools: escape them for a terminal.
type ReachQuestion struct {
	Name  string
	Entry manifest.Egress // what a yes adds
	Tools []string        // those that asked for it; none if their server did, and could not start without

	// ByName are the tools of a server with no hints that are tried as reads, since their names say that they are.
	// A yes lets them send made-up requests to the host.
	ByName []string
	// Requests are the questions for [Consent.MayVouch] that follow a yes to a host, for one who asks all at once.
	Requests []ReachQuestion
}

// A WitnessQuestion is what a witness would be given. Its texts come from files: escape them for a terminal.
type WitnessQuestion struct {
	Name    string
	Process manifest.Process
	Cases   []string // those that may write, each as a tool's name and its arguments
	Reads   []string // what it would read beyond the workspace, its git folders and the toolchains

	Unconfined bool // some of it would run with no sandbox
	Shown      bool // init or setup has shown it to a person, as it now is

	// What the options do not allow already.
	UnallowedHosts []string // of those in its egress
	UnallowedReads []string // of Reads
}

// An Adoption is the outcome for one name. It can be enabled if its review has a Digest.
type Adoption struct {
	foundry.Review
	Err         error    // why there was no witness, or nil
	WantedHosts []string // that it asked for, and was not allowed
	WantedReads []string // that it was refused, less the hidden ones

	// Revision is nil unless there is something to add to a script or a server of a service's. The rest
	// of the outcome is of that as it is.
	Revision *Revision

	wanted witness.Wanted   // the entries for WantedHosts
	unread []witness.Unread // WantedReads, with the hidden ones
}

// Adopt is [foundry.Foundry.Adopt] for several names, such as those of [foundry.Foundry.Adoptable],
// with the hosts and paths that they need, and with TryLikely set.
// It goes on past a name that fails, and grants nothing.
//
// What is allowed is written into the tool's manifest, or its server's entry in the
// config. If the adoption then fails before any verdict, that is taken back. A service's own
// files and values are never edited: the outcome has a [Revision] instead.
func (w *Workspace) Adopt(ctx context.Context, names []string, o AdoptOptions) ([]Adoption, error) {
	allowed, err := allow.ParseAllowed(o.AllowHosts, o.AllowPrivate, o.AllowRequests)
	if err != nil {
		return nil, err
	}
	o.AllowReads, err = w.resolveReads(o.AllowReads)
	if err != nil {
		return nil, err
	}
	o.TryLikely = true
	var adoptions []Adoption
	names = text.Distinct(names)
	for i, name := range names {
		if ctx.Err() != nil {
			break
		}
		one := adopter{w: w, options: o, allowed: allowed, name: name}
		one.options.Progress = func(step string) {
			if o.Progress == nil {
				return
			}
			if len(names) > 1 {
				step = fmt.Sprintf("[%d/%d] %s", i+1, len(names), step)
			}
			o.Progress(step)
		}
		adoption := one.adopt(ctx)
		adoption.Name = name
		adoptions = append(adoptions, adoption)
		if o.Done != nil {
			o.Done(adoption)
		}
	}
	return adoptions, cmp.Or(ctx.Err(), w.checkReadsWereUsed(o.AllowReads, names))
}
