package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

func (s *session) logs() *cobra.Command {
	var in control.LogQuery
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "logs ID",
		Short: "Show the transcript of an agent or a turn",
		Long:  "Show the transcript of an agent or a turn. With --json each entry is whole, and on a line of its own.",
		Example: `  finis logs k3x
  finis logs k3x -f --tail 50`,
	}, func(ctx context.Context, args []string) error {
		in.ID = args[0]
		c, err := s.connect(ctx)
		if err != nil {
			return err
		}
		entries, err := api.Logs.Open(ctx, c, in)
		if err != nil {
			return err
		}
		st := &story{screen: s.out}
		defer st.finish()
		for e, err := range entries {
			if err == nil && s.asJSON {
				err = s.out.jsonLine(e)
			} else if err == nil {
				st.relate(e)
			}
			if err == nil && in.Follow {
				err = s.out.flush()
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
	cmd.Flags().BoolVarP(&in.Follow, "follow", "f", false, "wait for more")
	cmd.Flags().FuncP("tail", "n", "begin `N` entries before the end", positive(&in.Tail))
	return cmd
}

// glimpseWidth is how much of a tool's input or output is shown.
const glimpseWidth = 120

// A story writes a transcript for people.
type story struct {
	*screen
	midLine bool
	last    transcript.Kind
	turn    string             // that has begun and not ended
	queued  []transcript.Entry // prompts that came in it
}

// text writes a piece of running text, which keeps its lines and tabs.
func (s *story) text(st style, text string) {
	for text = strings.ReplaceAll(text, "\r\n", "\n"); text != ""; {
		i := strings.IndexAny(text, "\n\t")
		if i < 0 {
			s.put(st.of(text))
			s.midLine = true
			return
		}
		s.put(st.of(text[:i]))
		fmt.Fprint(s.w, text[i:i+1])
		s.midLine, text = text[i] != '\n', text[i+1:]
	}
}

func (s *story) endLine() {
	if s.midLine {
		s.line()
		s.midLine = false
	}
}

// block writes all of text, each line behind margin.
func (s *story) block(st style, margin, text string) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		s.endLine()
		s.text(st, margin+line)
	}
	s.endLine()
}

// request shows the whole of what is to be permitted.
func (s *story) request(tool, detail string) {
	s.endLine()
	s.line(yellow.of("Permission needed: "), bold.of(tool))
	s.block(plain, "  │ ", detail)
}

// ask shows an open request, of either sort.
func (s *story) ask(r supervisor.Request) {
	if len(r.Questions) > 0 {
		s.question(r.Detail)
	} else {
		s.request(r.Tool, r.Detail)
		if r.Always != "" {
			s.line(dim.of("  If you allow it always, it may from now on " + r.Always + "."))
		}
	}
}

func (s *story) question(text string) {
	s.endLine()
	s.line(yellow.of("The agent asks:"))
	s.block(plain, "  │ ", text)
}

// checkLines is how much of a failed check's output goes with an ending. `finis logs` has all.
const checkLines = 20

func lastLines(text string, n int) string {
	lines := slices.Collect(strings.Lines(strings.TrimSpace(text)))
	return strings.Join(lines[max(0, len(lines)-n):], "")
}

// relate is tell for a whole transcript. A prompt that was queued in a turn is told after it.
func (s *story) relate(e transcript.Entry) {
	switch {
	case e.Kind == transcript.Began:
		s.finish()
		s.turn = e.Turn
	case (e.Kind == transcript.Prompt || e.Kind == transcript.Waiting) && s.turn != "":
		s.queued = append(s.queued, e)
	case e.Kind == transcript.Ended:
		s.tell(e)
		s.finish()
	default:
		s.tell(e)
	}
}

func (s *story) finish() {
	for _, e := range s.queued {
		s.tell(e)
	}
	s.endLine()
	s.turn, s.queued = "", nil
}

func (s *story) tell(e transcript.Entry) {
	if e.Kind != s.last && e.Kind != transcript.Began {
		s.endLine()
	}
	s.last = e.Kind
	switch e.Kind {
	case transcript.Prompt:
		s.line(dim.f("%s at %s, from %s", e.Turn, when(e.Time, time.Now()), e.Name))
		s.block(bold, "> ", e.Text)
		if e.Images > 0 {
			s.line(dim.f("  images: %d", e.Images))
		}
	case transcript.Steer:
		s.line(dim.f("Added to the turn by %s", e.Name))
		s.block(bold, "> ", e.Text)
	case transcript.Text:
		s.text(plain, e.Text)
	case transcript.Reasoning:
		s.text(dim, e.Text)
	case transcript.ToolCall:
		arrow := "→ "
		if e.Subagent {
			arrow = "  → sub-agent: "
		}
		s.line(blue.of(arrow+glimpse(e.Name)), dim.of(strings.TrimRight(" "+glimpse(e.Text), " ")))
	case transcript.Compacted:
		s.line(dim.of("The conversation was compacted."))
	case transcript.ToolResult:
		if e.Failed {
			s.line(red.of("  failed"), dim.of(strings.TrimRight(" "+glimpse(e.Text), " ")))
		} else if text := glimpse(e.Text); text != "" {
			s.line(dim.of("  " + text))
		}
	case transcript.Permission:
		s.request(e.Name, e.Text)
	case transcript.Decision:
		s.line(dim.f("%s by %s", decided(agent.Decision(e.Text)), e.Name))
		s.block(bold, "> ", e.Reason)
	case transcript.Question:
		s.question(e.Text)
	case transcript.Answer:
		s.line(dim.f("Answered by %s", e.Name))
		s.block(bold, "> ", e.Text)
	case transcript.Checking:
		s.line(blue.of("→ check"), dim.of(" "+glimpse(e.Name)))
	case transcript.Check:
		s.block(dim, "  │ ", e.Text)
	case transcript.Waiting:
		s.line(dim.f("%s: %s", e.Turn, e.Text))
	case transcript.Retry:
		s.line(yellow.of("Trying again: "), summary(*e.Ending))
	case transcript.Notice, transcript.Detail:
		s.block(dim, "", e.Text)
	case transcript.Advice, transcript.Cut:
		s.block(yellow, "", e.Text)
	case transcript.Ended:
		s.line(summary(*e.Ending), dim.f("  %s · %s", e.Ending.Reason, e.Turn))
		s.line()
	}
}

func decided(d agent.Decision) string {
	switch d {
	case agent.Allow:
		return "Allowed"
	case agent.AllowAlways:
		return "Always allowed"
	}
	return "Denied"
}

// glimpse is the beginning of text, on one line.
func glimpse(text string) string {
	start := fmt.Sprintf("%.*s", glimpseWidth, strings.TrimSpace(text))
	line := strings.Join(strings.Fields(start), " ")
	if len(start) < len(strings.TrimSpace(text)) {
		line += "…"
	}
	return line
}
