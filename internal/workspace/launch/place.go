package launch

import (
	"fmt"
	"os"
	"slices"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Dir returns the folder that the program runs in, with no links in its path.
func (s Process) Dir(v *Vars) (string, error) {
	if s.Cwd == "" {
		return v.Workspace, nil
	}
	dir, err := v.place(s.Cwd)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", hint.Wrap(fmt.Errorf("cwd is %q, which is not a folder", s.Cwd), "name a folder, from the workspace root")
	}
	return dir, nil
}

// place is [Vars.Name] with no links.
func (v *Vars) place(written string) (string, error) {
	path, err := v.Name(written)
	if err != nil {
		return "", err
	}
	return disk.Resolve(path), nil
}

// lookUp returns a variable's value. The file supplies values and never names, so an
// edit of it can't add a variable such as LD_PRELOAD to an entry that was signed.
func (v *Vars) lookUp(name string, inFile bool) (value string, set bool, err error) {
	if inFile && v.File != "" {
		values, err := ReadEnvFile(v.Workspace, v.File)
		if err != nil {
			return "", false, err
		}
		if value, set := values[name]; set {
			return value, true, nil
		}
	}
	if value, set := v.Lent[name]; set {
		return value, true, nil
	}
	value, set = os.LookupEnv(name)
	return value, set, nil
}

// EnvFilePath returns where an env_file is, whose path is written as in a config. It leaves a link in its last name.
func EnvFilePath(workspace, written string) (string, error) {
	return (&Vars{Workspace: workspace}).Name(written)
}

// ReadEnvFile returns the variables in a file of NAME=VALUE lines, whose path is written as in a config.
func ReadEnvFile(workspace, written string) (map[string]string, error) {
	path, err := (&Vars{Workspace: workspace}).place(written)
	if err != nil {
		return nil, err
	}
	data, err := limit.ReadFile(path, limit.File)
	if err == nil {
		data, err = text.Decode(data)
	}
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("env_file: %w", err), "make that file, or correct env_file")
	}
	return parseEnvFile(string(data)), nil
}

// HostNetwork returns the host's variables that say how the network is reached from here. A
// proxy's address may hold a password, so they are for a process that could read it anyway.
func HostNetwork() (env []string) {
	for _, name := range networkVariables {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// IsOfTheNetwork reports whether a variable is one of [HostNetwork].
func IsOfTheNetwork(name string) bool { return slices.Contains(networkVariables, name) }

var networkVariables = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"NODE_USE_ENV_PROXY", "NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA",
	"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
}
