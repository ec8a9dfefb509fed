package proc

import (
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// freeTasks returns how many more processes and threads there is room for.
func freeTasks() int { return min(freeForUser(), freeInCgroup()) }

// freeForUser reads ulimit -u, which counts the threads of all the user's processes.
func freeForUser() int {
	var rlimit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &rlimit) != nil {
		return plenty
	}
	allowed := int(min(rlimit.Cur, plenty))
	// The machine's count is quick to get, and will do where the limit is far off.
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil && int(info.Procs) < allowed/8 {
		return allowed - int(info.Procs)
	}
	processes, _ := os.ReadDir("/proc") // with no /proc, a start that meets the limit still waits
	for _, p := range processes {
		var tasks unix.Stat_t
		if _, err := strconv.Atoi(p.Name()); err != nil || unix.Stat("/proc/"+p.Name()+"/task", &tasks) != nil {
			continue
		}
		if int(tasks.Uid) == os.Getuid() {
			allowed -= int(tasks.Nlink) - 2 // a folder has a link for each folder in it, and two more
		}
	}
	return allowed
}

// freeInCgroup reads the limit that a container or a systemd unit sets.
func freeInCgroup() int {
	groups, _ := os.ReadFile("/proc/self/cgroup") // there may be none
	return freeInGroups(string(groups), "/sys/fs/cgroup")
}

func freeInGroups(groups, mount string) int {
	free := plenty
	for line := range strings.Lines(groups) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // id, controllers, path
		if len(fields) < 3 {
			continue
		}
		if controllers := fields[1]; controllers != "" && controllers != "pids" {
			continue
		}
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			dir := path.Join(mount, fields[1], group)
			if allowed, limited := readNumber(dir + "/pids.max"); limited {
				used, _ := readNumber(dir + "/pids.current")
				free = min(free, allowed-used)
			}
			if group == "/" {
				break
			}
		}
	}
	return free
}

func readNumber(file string) (n int, ok bool) {
	data, err := os.ReadFile(file)
	if err == nil {
		n, err = strconv.Atoi(strings.TrimSpace(string(data)))
	}
	return n, err == nil
}
