package home

import (
	"os"
	"strings"
)

const nameFile = "host"

// NameFile is where [Home.Name] is kept.
func (h Home) NameFile() string { return h.Path(nameFile) }

// Name is the host that owns the home's agents and schedules. It begins as the
// machine's name and the home's path, and is then kept, since a laptop changes
// its name with the network and a restored home may lie elsewhere.
func (h Home) Name() string {
	if kept, _ := os.ReadFile(h.NameFile()); len(strings.TrimSpace(string(kept))) > 0 {
		return strings.TrimSpace(string(kept))
	}
	machine, _ := os.Hostname() // the path alone tells apart one machine's daemons
	name := machine + ":" + string(h)
	_ = h.WriteFile(nameFile, []byte(name+"\n")) // a home that cannot be written is refused elsewhere
	return name
}
