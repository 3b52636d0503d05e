package claude

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/proc"
)

// resume returns the arguments that go on with the conversation, after any rewind.
//
// Claude Code's own rewind cannot reach behind a compaction, and is forgotten if
// the process ends before the next prompt. So a rewind is a shortened copy of
// the conversation's log. Each start forks from it, until a prompt has given the
// fork its own id.
func resume(o agent.Options) ([]string, error) {
	if o.Resume == "" {
		return nil, nil
	}
	cut := filepath.Join(o.StateDir, cutName(filepath.Base(o.Resume)))
	if o.Rewind != nil && o.Rewind.Dropped != "" {
		if err := rewind(o, cut); err != nil {
			return nil, fmt.Errorf("%w: %w", agent.ErrNotRewound, err)
		}
	}
	switch file, err := os.Stat(cut); {
	case errors.Is(err, fs.ErrNotExist):
		return []string{"--resume=" + o.Resume}, nil
	case err != nil || file.Size() == 0:
		return nil, err
	}
	return []string{"--resume=" + cut, "--fork-session"}, nil
}

func cutName(conversation string) string { return "claude-rewound-" + conversation + ".jsonl" }

func rewind(o agent.Options, cut string) error {
	if o.Rewind.Kept == "" { // no turn that stays reached the conversation
		return os.WriteFile(cut, nil, 0o600)
	}
	logs := logsOf(o, o.Resume)
	// A fork lacks what was compacted before it, which the earlier copies have.
	for _, file := range slices.Concat(logs, glob(o.StateDir, cutName("*"))) {
		log, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if kept, found := before(log, o.Rewind.Dropped); found {
			if err := os.WriteFile(cut+".new", kept, 0o600); err != nil {
				return err
			}
			return os.Rename(cut+".new", cut)
		}
	}
	if len(logs) > 0 && o.Rewind.Prompts == 1 { // it was killed before it wrote the one turn down
		return nil
	}
	return errors.New("its log of the conversation lacks the turn to go back to")
}

// logsOf returns Claude Code's own log of a conversation. It keeps them by project.
func logsOf(o agent.Options, conversation string) []string {
	home := cmp.Or(proc.Getenv(o.Env, "HOME"), proc.Getenv(o.Env, "USERPROFILE"))
	config := cmp.Or(proc.Getenv(o.Env, "CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude"))
	return glob(config, "projects/*/"+conversation+".jsonl")
}

func glob(dir, pattern string) []string {
	files, _ := fs.Glob(os.DirFS(dir), pattern) // a bad pattern matches nothing
	for i, name := range files {
		files[i] = filepath.Join(dir, name)
	}
	return files
}

// before returns the lines of a log that precede the entry with that uuid.
func before(log []byte, uuid string) (kept []byte, found bool) {
	n := 0
	for line := range bytes.Lines(log) {
		var entry struct {
			UUID string `json:"uuid"`
		}
		if bytes.Contains(line, []byte(uuid)) && jsonrpc.Unmarshal(line, &entry) == nil && entry.UUID == uuid {
			return log[:n], true
		}
		n += len(line)
	}
	return nil, false
}
