package workspace

import (
	"maps"
	"slices"

	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// MigrateRecord completes a record of init from an earlier release.
//
// One with no policy gets the present one, which was in force with no record. Where it has no powers
// for a server, what an approver has signed of that server counts as shown, and otherwise it has no
// power until init shows it. signed returns each such entry. It gets no code: none was shown.
// What each env_file now gives is recorded, so that a later edit of it shows.
func (p Places) MigrateRecord(signed func(server string) ([]launch.Process, error)) error {
	if p.Supplied != nil {
		return nil
	}
	record, err := p.readRecord()
	if err != nil {
		return nil // whoever uses the record reports its faults
	}
	if record.Policy != nil && len(record.Powers) == len(record.Servers) {
		return nil
	}
	if record.Policy == nil {
		policy, err := p.ReadPolicy()
		if err != nil {
			return err
		}
		record.Policy = &policy
	}
	config, err := p.Load()
	if err != nil {
		return err
	}
	all := map[string]launch.Process{}
	for name := range record.Servers {
		if _, has := record.Powers[name]; has {
			continue
		}
		versions, err := signed(name)
		if err != nil {
			return err
		}
		all[name] = powers(fitting(versions, config.Server(name).Process), true)
	}
	if record.EnvFiles == nil {
		record.EnvFiles = p.accepting(config, Code{}).EnvFiles
	}
	maps.Copy(all, record.Powers)
	record.Powers = all
	return p.save(record)
}

// fitting returns, of the signed versions and of no power at all, the one that the entry now has, or else the first.
func fitting(signed []launch.Process, entry launch.Process) launch.Process {
	candidates := append(slices.Clone(signed), launch.Process{})
	i := slices.IndexFunc(candidates, func(p launch.Process) bool { return samePowers(p, entry, true) })
	return candidates[max(i, 0)]
}
