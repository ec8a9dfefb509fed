// Package lazy compiles a package's regular expressions at their first use. A client starts the
// command for each call of a tool, and one run of it uses few of them.
package lazy

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// A Pattern is a [regexp.Regexp], with those of its methods that are in use.
type Pattern struct {
	source string
	once   sync.Once
	re     *regexp.Regexp
}

// Regexp takes the place of [regexp.MustCompile] for a variable of a package.
// A test binary compiles at once, so that no test passes beside a pattern that is wrong.
func Regexp(source string) *Pattern {
	p := &Pattern{source: source}
	if len(os.Args) > 0 && strings.HasSuffix(os.Args[0], ".test") {
		p.compiled()
	}
	return p
}

func (p *Pattern) compiled() *regexp.Regexp {
	p.once.Do(func() { p.re = regexp.MustCompile(p.source) })
	return p.re
}

func (p *Pattern) String() string            { return p.source }
func (p *Pattern) Match(b []byte) bool       { return p.compiled().Match(b) }
func (p *Pattern) MatchString(s string) bool { return p.compiled().MatchString(s) }

func (p *Pattern) FindAllString(s string, n int) []string {
	return p.compiled().FindAllString(s, n)
}

func (p *Pattern) FindAllStringIndex(s string, n int) [][]int {
	return p.compiled().FindAllStringIndex(s, n)
}

func (p *Pattern) FindAllStringSubmatch(s string, n int) [][]string {
	return p.compiled().FindAllStringSubmatch(s, n)
}

func (p *Pattern) FindAllStringSubmatchIndex(s string, n int) [][]int {
	return p.compiled().FindAllStringSubmatchIndex(s, n)
}

func (p *Pattern) FindAllSubmatchIndex(b []byte, n int) [][]int {
	return p.compiled().FindAllSubmatchIndex(b, n)
}

func (p *Pattern) FindString(s string) string { return p.compiled().FindString(s) }

func (p *Pattern) FindStringSubmatch(s string) []string {
	return p.compiled().FindStringSubmatch(s)
}

func (p *Pattern) ReplaceAll(src, repl []byte) []byte { return p.compiled().ReplaceAll(src, repl) }

func (p *Pattern) ReplaceAllFunc(src []byte, repl func([]byte) []byte) []byte {
	return p.compiled().ReplaceAllFunc(src, repl)
}

func (p *Pattern) ReplaceAllLiteralString(src, repl string) string {
	return p.compiled().ReplaceAllLiteralString(src, repl)
}

func (p *Pattern) ReplaceAllString(src, repl string) string {
	return p.compiled().ReplaceAllString(src, repl)
}

func (p *Pattern) ReplaceAllStringFunc(src string, repl func(string) string) string {
	return p.compiled().ReplaceAllStringFunc(src, repl)
}

func (p *Pattern) Split(s string, n int) []string { return p.compiled().Split(s, n) }

func (p *Pattern) FindStringIndex(s string) []int { return p.compiled().FindStringIndex(s) }
