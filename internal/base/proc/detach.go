package proc

import "os/exec"

// Detach makes cmd outlive this process's terminal, and deaf to its Ctrl-C.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = ownGroup() }
