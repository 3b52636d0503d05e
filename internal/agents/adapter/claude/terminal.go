package claude

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"slices"

	"github.com/finis/finis/internal/agents/agent"
)

// Terminal implements [agent.Attacher].
func (Adapter) Terminal(h *agent.Host) (args, env []string, err error) {
	place, err := resume(h.Options)
	if err != nil {
		return nil, nil, err
	}
	if !slices.Equal(place, []string{"--resume=" + h.Resume}) { // finis would not learn the new id
		return nil, nil, errors.New("its conversation was rewound, and needs a prompt first")
	}
	args, env, err = prepare(h.Options, settings{Env: map[string]string{}, interactive: true})
	return append(args, place...), env, err
}

// Find implements [agent.Finder].
func (Adapter) Find(o agent.Options) error {
	if len(logsOf(o, o.Resume)) == 0 {
		return agent.Invalid("Claude Code has no session " + o.Resume + ": `claude --resume` lists them")
	}
	return nil
}

// A logEnd is where the log of a conversation ended after a turn.
type logEnd struct {
	file string
	size int64
}

// noteLogEnd is called at a turn's end, by when Claude Code has written all its messages.
func (s *session) noteLogEnd() {
	end := logEnd{}
	if last := s.logEnd.Load(); last != nil && s.logOf == s.conversation {
		end.file = last.file
	} else if logs := logsOf(s.host.Options, s.conversation); len(logs) > 0 {
		end.file = logs[0]
		s.logOf = s.conversation
	}
	if info, err := os.Stat(end.file); err == nil {
		end.size = info.Size()
		s.logEnd.Store(&end)
	}
}

// Overtaken implements [agent.Watcher]. An idle process still adds titles and the like, but no prompt.
func (s *session) Overtaken() bool {
	end := s.logEnd.Load()
	if end == nil {
		return false
	}
	log, err := os.Open(end.file)
	if err != nil {
		return false
	}
	defer log.Close()
	added, _ := io.ReadAll(io.NewSectionReader(log, end.size, math.MaxInt64-end.size)) // a part will do
	return bytes.Contains(added, []byte(`"type":"user"`))
}
