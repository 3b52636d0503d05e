package proc

import (
	"bytes"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

var boot = sync.OnceValue(func() string {
	b, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(b))
})

// lookup reads a process's row, and reports whether the process still runs.
func lookup(pid int) (entry, bool) {
	b, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The name, in brackets, may hold anything. See proc_pid_stat(5).
	f := strings.Fields(string(b[bytes.LastIndexByte(b, ')')+1:]))
	if len(f) < 20 {
		return entry{}, false
	}
	e := entry{pid: pid}
	e.parent, _ = strconv.Atoi(f[1])
	e.group, _ = strconv.Atoi(f[2])
	e.start, _ = strconv.ParseInt(f[19], 10, 64)
	return e, f[0] != "Z" && f[0] != "X"
}

func table() (all []entry) {
	files, _ := os.ReadDir("/proc")
	for _, f := range files {
		if pid, err := strconv.Atoi(f.Name()); err == nil {
			if e, ok := lookup(pid); ok {
				all = append(all, e)
			}
		}
	}
	return all
}

func bind(cmd *exec.Cmd) { cmd.SysProcAttr.Pdeathsig = unix.SIGTERM }

// mark stores a random number as the limit on file locks, which Linux hands
// down through fork, exec and setsid but has not enforced since 2.4. Unlike a
// variable it survives "env -i", and finding it reads nobody's environment.
func mark(id ID, with uint64) uint64 {
	limit := unix.Rlimit{Cur: with, Max: unix.RLIM_INFINITY}
	if id.Start == 0 || unix.Prlimit(id.PID, unix.RLIMIT_LOCKS, &limit, nil) != nil {
		return 0
	}
	for _, pid := range id.family(map[int]int64{id.PID: id.Start}, true) { // those forked meanwhile
		_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &limit, nil)
	}
	return limit.Cur
}

func markOf(pid int) uint64 {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) // another user's process has no mark
	return limit.Cur
}
