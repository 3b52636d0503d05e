package control

import "strings"

// A Shell is where a command was typed.
type Shell struct {
	Env []string `json:"env,omitempty" jsonschema:"NAME=value: the agent's environment, in place of the daemon's. Only the owner may give one."`
}

// fromShell is any input that embeds a [Shell]. [Op.Do] checks it, and keeps it from other hosts.
type fromShell interface{ shell() *Shell }

func (sh *Shell) shell() *Shell { return sh }

func (sh *Shell) check(p Principal) error {
	if len(sh.Env) > 0 && !p.isOwner() {
		return Errorf(Forbidden, "only the owner may give an agent its environment")
	}
	for _, variable := range sh.Env {
		if !strings.Contains(variable, "=") || strings.Contains(variable, "\x00") {
			return Errorf(Invalid, "each item of env must be NAME=value")
		}
	}
	return nil
}
