package run

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// PrivateHome returns where a process with that scratch folder has its private home.
func PrivateHome(scratch string) string { return filepath.Join(scratch, "home") }

// privatePlaces returns env with the places that the recipe makes private moved into a scratch folder.
func (h *Host) privatePlaces(p Placement, env []string, scratch string) ([]string, error) {
	for i, name := range p.Logs {
		place := filepath.Join(scratch, "logs-"+strconv.Itoa(i))
		if err := os.Mkdir(place, 0o700); err != nil {
			return nil, err
		}
		extension := filepath.Ext(p.Process.Env[name])
		if slices.Contains([]string{".log", ".txt", ".jsonl"}, extension) {
			place = filepath.Join(place, "log"+extension)
		}
		env = append(env, name+"="+place)
	}
	if !p.Home {
		return env, nil
	}
	if real, err := os.UserHomeDir(); err == nil { // Python keeps a user's packages there
		env = append([]string{"PYTHONUSERBASE=" + filepath.Join(real, ".local")}, env...)
	}
	home := PrivateHome(scratch)
	if err := os.Mkdir(home, 0o700); err != nil {
		return nil, err
	}
	env = append(env, "HOME="+home)
	if !h.readsToolchains(p) {
		return env, nil
	}
	return env, h.Toolchains().Furnish(home)
}
