package proc

import (
	"os"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

func sameName(a, b string) bool { return strings.EqualFold(a, b) }

// boot is empty because start times are dates here, which no boot repeats.
func boot() string { return "" }

// signal always kills: Windows cannot ask a process without a console to stop.
func signal(pid int, _ bool) {
	if p, err := os.FindProcess(pid); err == nil {
		_ = p.Kill()
		_ = p.Release()
	}
}

func lookup(pid int) (entry, bool) {
	h, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return entry{}, false
	}
	defer windows.CloseHandle(h)
	var created, exited, kernel, user windows.Filetime
	var status uint32
	if windows.GetProcessTimes(h, &created, &exited, &kernel, &user) != nil ||
		windows.GetExitCodeProcess(h, &status) != nil {
		return entry{}, false
	}
	return entry{pid: pid, start: created.Nanoseconds()}, status == uint32(windows.STATUS_PENDING)
}

func table() (all []entry) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil
	}
	defer windows.CloseHandle(snapshot)
	var p windows.ProcessEntry32
	p.Size = uint32(unsafe.Sizeof(p))
	for err = windows.Process32First(snapshot, &p); err == nil; err = windows.Process32Next(snapshot, &p) {
		if e, ok := lookup(int(p.ProcessID)); ok {
			// A process keeps its dead parent's number, as it would a group's.
			e.parent, e.group = int(p.ParentProcessID), int(p.ParentProcessID)
			all = append(all, e)
		}
	}
	return all
}
