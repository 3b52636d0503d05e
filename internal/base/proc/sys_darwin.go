package proc

import "golang.org/x/sys/unix"

const zombie = 5 // SZOMB in sys/proc.h

func boot() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

func row(k *unix.KinfoProc) (entry, bool) {
	e := entry{int(k.Proc.P_pid), int(k.Eproc.Ppid), int(k.Eproc.Pgid), k.Proc.P_starttime.Nano()}
	return e, k.Proc.P_stat != zombie
}

func lookup(pid int) (entry, bool) {
	k, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return entry{}, false
	}
	return row(k)
}

func table() (all []entry) {
	rows, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range rows {
		if e, ok := row(&rows[i]); ok {
			all = append(all, e)
		}
	}
	return all
}
