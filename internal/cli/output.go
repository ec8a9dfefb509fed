package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode/utf16"

	"golang.org/x/term"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/text"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// printJSON also escapes what a terminal would act on, which JSON may leave bare.
func printJSON[T any](v T, indent string) error {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	e.SetIndent("", indent)
	if err := e.Encode(v); err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	for _, r := range b.String() {
		if r < 0x7f || !text.Hidden(r) {
			_, _ = out.WriteRune(r) // Flush reports a failure
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	return out.Flush()
}

// A table prints rows in columns, with every cell escaped.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) print() error {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range t {
		for _, cell := range row {
			fmt.Fprint(w, text.Line(cell), "\t")
		}
		fmt.Fprintln(w)
	}
	w.Flush()
	out := bufio.NewWriter(os.Stdout)
	for line := range strings.Lines(b.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
	return out.Flush()
}

// field prints a label with each of its values on a line of its own, escaped.
func field(label string, values ...string) { fieldTo(os.Stdout, label, values...) }

func fieldTo(w io.Writer, label string, values ...string) {
	for _, v := range values {
		if v != "" {
			fmt.Fprintf(w, "  %-13s%s\n", label, text.Line(v))
			label = ""
		}
	}
}

// warn gives a hint that several problems in a row share once, after the last.
func warn(problems []contract.Problem) {
	for i, p := range problems {
		if i+1 < len(problems) && problems[i+1].Hint == p.Hint {
			p.Hint = ""
		}
		report("warning", p.Source+": "+p.Message, p.Hint)
	}
}

func words(list []string) string {
	quoted := make([]string, len(list))
	for i, s := range list {
		quoted[i] = text.Word(s)
	}
	return strings.Join(quoted, " ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// orEmpty makes a list encode as [] and not as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
