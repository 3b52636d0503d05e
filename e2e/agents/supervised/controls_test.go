package supervised

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/sim"
)

func TestTheTableOfControls(t *testing.T) {
	tick := func(has bool) string {
		if has {
			return "✓"
		}
		return "✗"
	}
	controls := []struct {
		name string
		cell func(agent.Adapter) string
	}{
		{"`--mode plan`", func(a agent.Adapter) string { return tick(a.Info().Plan) }},
		{"`--effort`", func(a agent.Adapter) string {
			if levels := a.Info().Efforts; len(levels) > 0 {
				return "`" + levels[0] + "` to `" + levels[len(levels)-1] + "`"
			}
			return tick(false)
		}},
		{"`--image`", func(a agent.Adapter) string { return tick(a.Info().Images) }},
		{"`send --now`", func(a agent.Adapter) string { return tick(a.Info().Steer) }},
		{"`permit --deny --reason`", func(a agent.Adapter) string { return tick(a.Info().Reasons) }},
		{"its own questions", func(a agent.Adapter) string { return tick(a.Info().Asks) }},
		{"`rewind`", func(a agent.Adapter) string { return tick(a.Info().Rewind) }},
		{"compaction as a next step", func(a agent.Adapter) string { return tick(a.Info().Compact) }},
		{"`attach`", func(a agent.Adapter) string {
			_, attaches := a.(agent.Attacher)
			return tick(attaches)
		}},
	}
	section(t, "../../../docs/controls.md", "controls", func(string) string {
		head := []string{"control"}
		for _, p := range programs {
			head = append(head, p.title)
		}
		text := row(head) + "|" + strings.Repeat("---|", len(head)) + "\n"
		for _, control := range controls {
			cells := []string{control.name}
			for _, p := range programs {
				cells = append(cells, control.cell(p.adapter))
			}
			text += row(cells)
		}
		return text
	})
}

func inOrder(replies ...sim.Reply) script {
	return func(n int) sim.Reply { return replies[min(n, len(replies)-1)] }
}

// A request is one that `inspect --json` lists.
type request struct{ ID, Tool, Detail, Always string }

func (s *stage) awaitRequest(t *testing.T) request {
	t.Helper()
	var in struct{ Requests []request }
	daemon.Until(t, "a request", func() bool {
		s.JSON(t, &in, "inspect", s.agent)
		return len(in.Requests) > 0
	})
	return in.Requests[0]
}

func programNamed(name string) program {
	return programs[slices.IndexFunc(programs, func(p program) bool { return p.name == name })]
}

// expectSent checks that the latest main call has each of the pieces, or lacks one that begins with "!".
func (s *stage) expectSent(t *testing.T, pieces ...string) {
	t.Helper()
	calls, _ := s.heard()
	if len(calls) == 0 {
		t.Fatal("the provider got no call")
	}
	for _, piece := range pieces {
		text, absent := strings.CutPrefix(piece, "!")
		if bytes.Contains(calls[len(calls)-1].Body, []byte(text)) == absent {
			t.Errorf("want %s in the last call", piece)
		}
	}
}

func (s *stage) finishes(t *testing.T, turn string) {
	t.Helper()
	if o := s.wait(t, turn); o.Ending.Reason != end.EndTurn {
		t.Fatalf("it ended %+v\n%s", o, s.Run(t, "logs", s.agent).Stdout)
	}
}

func TestControlsOutliveAReload(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	for name, own := range map[string]struct {
		args []string
		plan sim.Reply
	}{
		"claude": {[]string{"--append-system-prompt", "extra-words"}, agenttest.Calling("ExitPlanMode", "{}")},
		"codex": {
			[]string{"-c", `developer_instructions="extra-words"`},
			agenttest.Saying("<proposed_plan>\nMake a file.\n</proposed_plan>"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := programNamed(name)
			s, user := newStage(t, p, false), p.install(t, "")
			var picture bytes.Buffer
			check(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 64))))
			file := filepath.Join(t.TempDir(), "square.png")
			check(t, os.WriteFile(file, picture.Bytes(), 0o600))

			s.play(always(agenttest.Saying("Let me think.")))
			var first outcome
			flags := []string{"--mode", "plan", "--effort", "Medium", "--image", file, "--detach", "--json", "Look.", "--"}
			check(t, json.Unmarshal([]byte(s.Run(t, slices.Concat(s.launch, flags, own.args)...).Stdout), &first))
			s.agent = first.Agent
			s.finishes(t, first.Turn)
			s.expectSent(t, "image/png", `"effort":"medium"`, "extra-words")

			s.do(t, "reload", s.agent)
			touch := agenttest.Calling(user.Shell("touch made"))
			turn := s.begin(t, inOrder(own.plan, touch, agenttest.Saying("Done.")), "Plan it.")
			if r := s.awaitRequest(t); r.Tool != "plan" {
				t.Fatalf("it asked for %+v", r)
			}
			s.do(t, "permit", s.agent)
			s.awaitRequest(t)
			var joined outcome
			s.JSON(t, &joined, "send", s.agent, "--now", "--detach", "words-in-mid-turn")
			s.do(t, "permit", s.agent, "--deny", "--reason", "words-of-a-reason")
			s.finishes(t, turn)
			s.expectSent(t, `"effort":"medium"`, "extra-words", "words-in-mid-turn", "words-of-a-reason")

			var in struct{ Mode string }
			s.JSON(t, &in, "inspect", s.agent)
			logs := s.Run(t, "logs", s.agent).Stdout
			if in.Mode != "default" || joined.Turn != turn || strings.Count(logs, "> words-") != 2 {
				t.Errorf("its mode is %s, and the prompt joined %s and not %s:\n%s", in.Mode, joined.Turn, turn, logs)
			}
		})
	}
}

func TestAMissingControlIsRefusedAtOnce(t *testing.T) {
	user := gemini(t, "")
	d := daemon.Start(t, "", shell(user)...)
	for want, args := range map[string][]string{
		"plan mode":             {"--mode", "plan", "Go."},
		"the effort":            {"--effort", "high", "Go."},
		"use --mode":            {"Go.", "--", "--yolo"},
		"must be a PNG":         {"--image", user.Command[0], "Go."},
		"not the id of a sessi": {"--session", "--yolo", "Go."},
	} {
		t.Run(want, func(t *testing.T) {
			r := d.Run(t, append([]string{"run", "--agent", "gemini", "--detach"}, args...)...)
			if r.Status == 0 || !strings.Contains(r.Stderr, want) {
				t.Errorf("got %+v", r)
			}
		})
	}
	var agents []struct{}
	if d.JSON(t, &agents, "ls", "--all"); len(agents) > 0 {
		t.Errorf("%d agents were made", len(agents))
	}
}
