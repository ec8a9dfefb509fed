package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
)

func (a *app) ledgerCommand() *cobra.Command {
	var asJSON bool
	log := &cobra.Command{
		Use:     "log",
		Short:   "Show the entries, newest first",
		Args:    takes(0, 0),
		Example: "  toolgrade ledger log",
		RunE:    onLedger(func(_ context.Context, l *ledger.Ledger, _ []string) error { return printLog(l, asJSON) }),
	}
	log.Flags().BoolVar(&asJSON, "json", false, "print one JSON object on each line")
	return group("ledger", "Verify, read, back up or move the ledger", &cobra.Command{
		Use:     "verify",
		Short:   "Check every hash and signature",
		Args:    takes(0, 0),
		Example: "  toolgrade ledger verify",
		RunE: onLedger(func(ctx context.Context, l *ledger.Ledger, _ []string) error {
			n, err := l.Verify(ctx)
			if err == nil {
				fmt.Println("the ledger is sound; entries:", n)
			}
			return hint.Mark(err, errFailed)
		}),
	}, log, &cobra.Command{
		Use:     "export [FILE]",
		Short:   "Write the ledger to a file, or to standard output",
		Args:    takes(0, 1),
		Example: "  toolgrade ledger export backup.jsonl",
		RunE: onLedger(func(ctx context.Context, l *ledger.Ledger, args []string) error {
			var data bytes.Buffer
			if _, err := l.Export(ctx, &data); err != nil {
				return err
			}
			if len(args) > 0 && args[0] != "-" {
				return disk.Replace(a.file(args[0]), data.Bytes(), 0o600)
			}
			_, err := data.WriteTo(os.Stdout)
			return err
		}),
	}, &cobra.Command{
		Use:   "import [FILE]",
		Short: "Add the entries of an export that the ledger lacks",
		Long: `Add the entries of an export that the ledger lacks, from FILE or from standard input. With
TOOLGRADE_LEDGER set to a postgres:// URL, this moves a ledger into that database.`,
		Args:    takes(0, 1),
		Example: "  TOOLGRADE_LEDGER=postgres://… toolgrade ledger import backup.jsonl",
		RunE: onLedger(func(ctx context.Context, l *ledger.Ledger, args []string) (err error) {
			in := os.Stdin
			if len(args) > 0 && args[0] != "-" {
				if in, err = os.Open(a.file(args[0])); err != nil {
					return err
				}
				defer in.Close()
			}
			n, err := l.Import(ctx, in)
			if err != nil {
				return fmt.Errorf("%s: %w", in.Name(), err)
			}
			fmt.Println("entries added:", n)
			return nil
		}),
	})
}

func printLog(l *ledger.Ledger, asJSON bool) error {
	view, err := l.View()
	if err != nil {
		return err
	}
	t := table{{"ENTRY", "TIME", "KIND", "PROJECT", "ABOUT", "SIGNER", "FAULT"}}
	for e, fault := range view.Entries() {
		line := struct {
			Seq     int         `json:"seq"`
			Time    time.Time   `json:"time"`
			Kind    ledger.Kind `json:"kind"`
			Project string      `json:"project"`
			About   []string    `json:"about"`
			Signer  string      `json:"signer"`
			Fault   string      `json:"fault,omitempty"`
		}{Seq: e.Seq, Time: e.Time, Kind: e.Kind, Project: e.Project, Signer: e.Signer}
		for _, tool := range e.Tools {
			line.About = append(line.About, tool.Name)
		}
		if e.Key != nil {
			line.About = []string{ssh.FingerprintSHA256(e.Key)}
		}
		if fault != nil {
			line.Fault = fault.Error()
		}
		if !asJSON {
			about := strings.Join(line.About, " ")
			t.add(fmt.Sprint(e.Seq), until(e.Time), string(e.Kind), e.Project, about, e.Signer, line.Fault)
		} else if err := printJSON(line, ""); err != nil {
			return err
		}
	}
	if !asJSON {
		return t.print()
	}
	return nil
}
