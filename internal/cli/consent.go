package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

// A person is the [toolgrade.Consent] of whoever runs the command. Each witness is shown, even
// with no one to ask. It then runs only if each host that it would reach was named, and each path
// beyond those that any tool may read; and, if no one has seen the tool, only confined and with no secret.
type person struct {
	present bool // at a terminal
	// named says that they typed the tool's name. That is their consent, but one who can be asked
	// is first shown a tool that they have not seen.
	named bool
}

func (p person) MayWitness(ctx context.Context, q toolgrade.WitnessQuestion) error {
	if p.named && (q.Shown || !p.present) {
		return nil
	}
	hosts := egressInWords(q.Process)
	if q.Process.Network {
		hosts = []string{"any: it has network = true"}
	}
	fmt.Fprintf(os.Stderr, "The witness of %s would have:\n", text.Line(q.Name))
	fieldTo(os.Stderr, "command", words(q.Process.Command))
	if q.Unconfined {
		fieldTo(os.Stderr, "sandbox", "none: it can do all that you can")
	}
	fieldTo(os.Stderr, "hosts", hosts...)
	fieldTo(os.Stderr, "variables", q.Process.Variables()...)
	fieldTo(os.Stderr, "reads", q.Reads...)
	fieldTo(os.Stderr, "writes", q.Process.Writes...)
	fieldTo(os.Stderr, "may write in", q.Cases...)

	byName := func(why string) error {
		return hint.Wrap(errors.New(why), "if that is right, run `toolgrade adopt %s`", text.Word(q.Name))
	}
	holdsSecrets := q.Process.Writes != nil || len(q.Process.Holds) > 0 // any other has placeholders
	const noOne = ", and there is no terminal to ask at"
	switch {
	case p.present && !agrees(ctx, "Run it? [y/N] "):
		return byName("you said no")
	case p.present:
		return nil
	case q.Process.Network:
		return byName("it would have the whole network" + noOne)
	case !q.Shown && q.Unconfined:
		return byName("it is new or has changed, and would run with no sandbox" + noOne)
	case !q.Shown && holdsSecrets && len(q.Process.Variables()) > 0:
		return byName("it is new or has changed, and would hold your variables" + noOne)
	}
	var wants, flags []string
	if len(q.UnallowedHosts) > 0 {
		wants = append(wants, "reach "+strings.Join(q.UnallowedHosts, ", "))
	}
	if len(q.UnallowedReads) > 0 {
		wants = append(wants, "read "+strings.Join(q.UnallowedReads, ", "))
	}
	if len(wants) == 0 {
		return nil
	}
	for _, host := range q.UnallowedHosts {
		flags = append(flags, "--allow-host "+text.Word(host))
	}
	for _, path := range q.UnallowedReads {
		flags = append(flags, "--allow-read "+text.Word(path))
	}
	err := errors.New("it would " + text.Line(strings.Join(wants, " and ")) + noOne)
	return hint.Wrap(err, "if that is right, add %s", strings.Join(flags, " "))
}

// hostWarning goes with each host that a person is asked about: a read carries data out too.
const hostWarning = "What the agent has read can be sent there."

func (p person) MayReach(ctx context.Context, q toolgrade.ReachQuestion) bool {
	question := fmt.Sprintf("%s asks for %s. %s Allow it? [y/N] ", q.Name, workspace.EgressInALine(q.Entry), warnOfHost(q))
	return p.present && agrees(ctx, text.Line(question))
}

func (p person) MayVouch(ctx context.Context, q toolgrade.ReachQuestion) bool {
	return p.present && agrees(ctx, text.Line(vouchInWords(q))+" [y/N] ")
}

// warnOfHost says what a yes to a host brings.
func warnOfHost(q toolgrade.ReachQuestion) string {
	switch {
	case len(q.ByName) > 0:
		return hostWarning + " It has no hints, so these tools will be tried there, as they sound like reads: " +
			strings.Join(q.ByName, ", ") + "."
	case len(q.Tools) == 0:
		return hostWarning + " If it has no hints, the tools that sound like reads will be tried there."
	}
	return hostWarning
}

// vouchInWords is the question about a private address, or about a request.
func vouchInWords(q toolgrade.ReachQuestion) string {
	ask := allow.Ask{Entry: q.Entry}
	if ask.About() == allow.APrivateAddress {
		return fmt.Sprintf("%s has a loopback or private address. May %s reach it there?", q.Entry.Host, q.Name)
	}
	sender := q.Name
	if tools := strings.Join(q.Tools, ", "); tools != "" && tools != q.Name {
		sender += ", in " + tools + ","
	}
	return fmt.Sprintf("%s sends %s. Nothing checks what that does; each of its reads may then send it, "+
		"first with made-up values. Does it only read?", sender, ask.Request())
}

func vouchFlags(cmd *cobra.Command, private, requests *[]string) {
	cmd.Flags().StringArrayVar(private, "allow-private", nil,
		"let `HOST`, once it is allowed, have a loopback or private address")
	cmd.Flags().StringArrayVar(requests, "allow-request", nil,
		"count `\"POST HOST/PATH\"` as a read for a tool that is refused it; this is your word, which nothing checks")
}

// warnOfUnsent names each value of --allow-request that has led to no entry.
func warnOfUnsent(requests []string, entries []manifest.Egress) {
	for _, written := range requests {
		if request, err := allow.ParseRequestTo(written); err == nil && !request.IsIn(entries) {
			report("warning", "--allow-request "+text.Word(written)+" has added nothing",
				"it is added only for a host that is allowed, and only if it covers a request that a witness was refused")
		}
	}
}

func (p person) MayRead(ctx context.Context, name, path string) bool {
	path = pathsInWords([]string{path})[0]
	question := fmt.Sprintf("%s was refused reading %s, which it may need. Allow it? [y/N] ", name, path)
	return p.present && agrees(ctx, text.Line(question))
}

// pathsInWords spells out the two paths that give far more than they seem to.
func pathsInWords(paths []string) (said []string) {
	for _, path := range paths {
		switch path {
		case "/":
			path = "/, which is every file that is not hidden"
		case "~":
			path = "~, which is your whole home folder"
		}
		said = append(said, path)
	}
	return said
}

// readsFlag returns the paths of --allow-read as the key reads would have them. A relative
// one starts from the working folder, as for any flag.
func (a *app) readsFlag(typed []string) (paths []string) {
	for _, path := range typed {
		if !strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "${") {
			path, _ = filepath.Abs(a.file(path)) // with no working folder, the workspace would not have opened
		}
		paths = append(paths, path)
	}
	return paths
}

// checkAllowed refuses a value of the flags for the network, by the flag's name.
func checkAllowed(hosts, private, requests []string) error {
	if _, err := allow.ParseAllowed(hosts, nil, nil); err != nil {
		return fmt.Errorf("--allow-host: %w", err)
	}
	if _, err := allow.ParseAllowed(nil, private, nil); err != nil {
		return fmt.Errorf("--allow-private: %w", err)
	}
	if _, err := allow.ParseAllowed(nil, nil, requests); err != nil {
		return fmt.Errorf("--allow-request: %w", err)
	}
	return nil
}

func agrees(ctx context.Context, question string) bool {
	return slices.Contains([]string{"y", "yes"}, readAnswer(ctx, question))
}

// agreeToSign returns nil once a person has agreed to sign what has the digest: by having given
// that digest, or at the prompt. command is what they would type to give it.
func agreeToSign(ctx context.Context, command, digest, given string) error {
	verb, _, _ := strings.Cut(command, " ")
	given = strings.ToLower(strings.TrimSpace(given))
	switch {
	case given == digest:
		return nil
	case given != "":
		err := hint.Mark(fmt.Errorf("this is not what was reviewed: its digest is %s", digest), foundry.ErrRefused)
		return hint.Wrap(err, "review it again with `toolgrade %s`", command)
	case !isTerminal(os.Stdin):
		err := fmt.Errorf("with no terminal, %s needs --digest", verb)
		return hint.Wrap(err, "read the review, then run `toolgrade %s --digest %s`", command, digest)
	case !agrees(ctx, "Sign this? [y/N] "):
		return hint.Mark(errors.New("nothing is signed"), foundry.ErrRefused)
	}
	return nil
}
