package contracttest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
)

// minimised returns a check that reports, for a case that fails, the simplest one that still does.
// simpler returns the cases that have less than a given one.
func minimised[V any](check func(V) (bool, error), simpler func(V) []V) func(V) (bool, error) {
	return func(c V) (exercised bool, broken error) {
		exercised, broken = check(c)
		for shrank := broken != nil; shrank; {
			shrank = false
			for _, less := range simpler(c) {
				if _, err := check(less); err != nil {
					c, broken = less, err
					shrank = true
					break
				}
			}
		}
		return exercised, broken
	}
}

// shorter returns the list without each of its halves, then without each quarter, and so on.
func shorter[T any](list []T) (lists [][]T) {
	for n := len(list) / 2; n > 0; n /= 2 {
		for end := len(list); end >= n; end -= n {
			lists = append(lists, slices.Concat(list[:end-n], list[end:]))
		}
	}
	return lists
}

// broken is the failure of a law, with the request that shows it.
func broken(r gate.Request, format string, args ...any) error {
	arguments := fmt.Sprintf("%.500s", r.Args)
	if r.AnyArgs {
		arguments = "any, as for a listing"
	}
	return fmt.Errorf("%s\ntool: %s\narguments: %s\nmode: %s, principals: %q, time: %s\nearlier calls: %s",
		fmt.Sprintf(format, args...), describe(r.Tool), arguments, r.Mode, r.Principals,
		r.Now.Format(time.RFC3339), earlier(r))
}

// describe leaves out what is false or absent.
func describe(t gate.Tool) string {
	claims, _ := json.Marshal(t.Claims) // of types that always encode
	reach, _ := json.Marshal(t.Reach)
	facts := thoseTrue(map[string]bool{
		"trusted read-only":        t.TrustedReadOnly,
		"trusted idempotent":       t.TrustedIdempotent,
		"confined":                 t.Confined,
		"built in":                 t.Builtin,
		"a sub-agent":              t.Delegates,
		"claims " + string(claims): t.Claims != contract.Claims{},
		"reach " + string(reach):   t.Reach != contract.Reach{},
	})
	return strings.Join(append([]string{t.Name, t.Provenance.String(), "risk " + t.Risk.String()}, facts...), ", ")
}

func thoseTrue(facts map[string]bool) (list []string) {
	for fact, holds := range facts {
		if holds {
			list = append(list, fact)
		}
	}
	slices.Sort(list)
	return list
}

// earlier describes a request's session: the calls of each tool, by their age.
func earlier(r gate.Request) string {
	if r.Session == nil {
		return "unknown"
	}
	const oldest = time.Microsecond << 51 // 71 years
	now := cmp.Or(r.Now, time.Now())
	var runs []string
	for use := range r.Session.Uses() {
		l := use.Labels
		labels := thoseTrue(map[string]bool{"private": l.Private, "untrusted": l.Untrusted, "sends": l.Sends})
		within := func(age time.Duration) int { return use.After(now.Add(-age - time.Microsecond)) }
		for told := 0; told < within(oldest); {
			var age time.Duration // a history only counts the calls since a moment, so this is found by bisection
			for step := oldest; step >= time.Microsecond; step /= 2 {
				if within(age+step-time.Microsecond) <= told {
					age += step
				}
			}
			runs = append(runs, fmt.Sprintf("%d × %s %v, %s ago", within(age)-told, use.Name, labels, age))
			told = within(age)
		}
	}
	calls := cmp.Or(strings.Join(runs, "; "), "none")
	if r.Session.Words() == "" {
		return calls
	}
	return fmt.Sprintf("%s\nthe user typed a message, with these of the arguments: %.80q", calls, typedIn(r))
}
