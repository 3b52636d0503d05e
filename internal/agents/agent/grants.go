package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Each agent has an "always" of its own, and most grant far more than the
// request shows: Claude Code changes its mode, and OpenCode allows every command
// that begins with the same word. So finis never passes one on. It keeps the
// grants itself, and allows the requests that they cover one at a time.

// grantsFile is in the state folder, and has the key of one grant on each line.
const grantsFile = "grants"

// A grant is what [AllowAlways] gives. It covers the requests that have the same grant.
type grant struct {
	words   string // for the person who decides
	subject string // what "this" stands for in the words
}

// AnyUseOf is the [Permission.Always] of a tool that neither runs commands nor edits files.
func AnyUseOf(tool string) string { return "use " + tool + " with any input" }

// grant returns what always allowing p gives to an agent that works in dir.
func (p Permission) grant(dir string) grant {
	switch {
	case p.Plan:
		return grant{}
	case p.Always != "":
		return grant{words: p.Always}
	case p.Command != "":
		return grant{"run exactly this command", p.Command}
	case insideUnhidden(dir, p.Files):
		return grant{words: "edit the files in its folder, except hidden ones"}
	case len(p.Files) > 0:
		return grant{words: "edit " + strings.Join(p.Files, ", "), subject: strings.Join(p.Files, "\x00")}
	}
	return grant{"repeat exactly this request", p.Tool + "\x00" + p.Detail}
}

// insideUnhidden leaves out hidden files and folders, where git's hooks and the
// agents' own settings are: to edit those is to run commands.
func insideUnhidden(dir string, files []string) bool {
	isHidden := func(name string) bool { return strings.HasPrefix(name, ".") }
	for _, file := range files {
		rel, err := filepath.Rel(resolved(dir), resolved(file))
		if err != nil || slices.ContainsFunc(strings.Split(rel, string(filepath.Separator)), isHidden) {
			return false
		}
	}
	return Inside(dir, files)
}

func (g grant) key() string {
	sum := sha256.Sum256([]byte(g.words + "\x00" + g.subject))
	return hex.EncodeToString(sum[:])
}

// grants are those that an agent was given, over all of its processes.
type grants struct {
	file string // empty if the agent has no state folder

	mu      sync.Mutex // guards the rest
	given   []string   // by key
	offered map[string]grant
}

func (g *grants) load(stateDir string) {
	g.offered = map[string]grant{}
	if stateDir == "" {
		return
	}
	g.file = filepath.Join(stateDir, grantsFile)
	text, _ := os.ReadFile(g.file) // without them the agent asks again
	g.given = strings.Fields(string(text))
}

// offer notes what always allowing the request with that id would give.
func (g *grants) offer(id string, offered grant) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.offered[id] = offered
}

func (g *grants) forgetOffers() {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.offered)
}

// settle closes the offer for a request, and keeps its grant if that was taken.
func (g *grants) settle(id string, taken bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	offered, open := g.offered[id]
	delete(g.offered, id)
	if !open || !taken || offered == (grant{}) {
		return nil
	}
	g.given = append(g.given, offered.key())
	if g.file == "" {
		return nil
	}
	return os.WriteFile(g.file, []byte(strings.Join(g.given, "\n")+"\n"), 0o600)
}

func (g *grants) has(wanted grant) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Contains(g.given, wanted.key())
}

// Granted reports whether p needs no person: the mode is full, it is the check
// command, or an earlier [AllowAlways] covers it. It is for agents that have an
// edits mode of their own, and so ask only for the edits that they guard.
func (h *Host) Granted(p Permission) bool {
	isCheck := h.Check != "" && strings.TrimSpace(p.Command) == strings.TrimSpace(h.Check)
	return h.Mode == ModeFull || isCheck || h.grants.has(p.grant(h.Dir))
}

// Allows is [Host.Granted] for an agent that leaves [ModeEdits] to finis.
func (h *Host) Allows(p Permission) bool {
	return h.Granted(p) || h.Mode == ModeEdits && Inside(h.Dir, p.Files)
}
