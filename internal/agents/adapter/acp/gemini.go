package acp

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/llm"
)

// Gemini drives Gemini CLI.
type Gemini struct{}

// Info implements [agent.Adapter].
func (Gemini) Info() agent.Info {
	return agent.Info{
		Name: "Gemini CLI", Command: []string{"gemini"},
		Install:     "run `npm install -g @google/gemini-cli`",
		SignIn:      "run `gemini` and sign in, or set GEMINI_API_KEY",
		Credentials: []string{"GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA"},
		MCP:         true, Gateway: true, Images: true, RollsBack: true,
		ModeArgs: regexp.MustCompile(`^(-y|--yolo|--approval-mode)(=|$)`),
	}
}

// Start implements [agent.Adapter].
func (Gemini) Start(ctx context.Context, h *agent.Host) (agent.Session, error) {
	args, env, err := geminiLaunch(h)
	if err != nil {
		return nil, err
	}
	s := &session{host: h, gemini: true}
	if h.Gateway == nil {
		var logging []string
		s.log, logging = newCallLog(h)
		env = append(env, logging...)
	}
	_, err = s.start(ctx, append(args, "--acp"), env)
	return s, err
}

// Terminal implements [agent.Attacher].
func (Gemini) Terminal(h *agent.Host) (args, env []string, err error) {
	args, env, err = geminiLaunch(h)
	return append(args, "--resume="+h.Resume), env, err
}

func geminiLaunch(h *agent.Host) (args, env []string, err error) {
	env = []string{"GEMINI_CLI_NO_RELAUNCH=true"}
	if h.Model != "" {
		args = append(args, "--model="+h.Model)
	}
	g := h.Gateway
	if g == nil {
		return args, env, nil
	}
	env = append(env, "GEMINI_CLI_HOME="+h.StateDir, "GOOGLE_GEMINI_BASE_URL="+g.URL, "GEMINI_API_KEY="+g.Key)
	// A project's settings may still choose Vertex, which must fail and not go round.
	env = append(env, "GOOGLE_VERTEX_BASE_URL="+g.URL)
	return args, env, privateHome(h)
}

// geminiUpdate takes the updates in which Gemini CLI means more than ACP does.
func (p *progress) geminiUpdate(u update) (taken bool) {
	text := jsonrpc.Decode[block](u.Content).Text
	switch u.What {
	case "usage_update": // follows each answer that has a finish reason
		p.step()
		p.counting, p.finished = true, true
		return true
	case "agent_message_chunk":
		return modeUpdate.MatchString(text)
	case "agent_thought_chunk":
		retry, ok := geminiRetry(text)
		again := jsonrpc.Decode[bool](jsonrpc.Decode[meta](u.Meta)["retry"])
		if again { // the answer so far is void
			p.repeats, p.finished = p.repeats+1, false
			if p.announced {
				p.announced = false
				return true
			}
			retry, ok = agent.Retry{Cause: end.Ending{Reason: end.Disconnected}}, true
		}
		if ok {
			p.announced = !again
			if retry.Cause.Reason == end.Error { // only its words say why
				p.Emit(agent.Notice{Text: text})
			}
			p.Emit(retry)
		}
		return ok
	}
	return false
}

// geminiCommand reads Gemini CLI's shell tool, whose title is the command. Its
// content names the folder, and ends with a mark if the command is to run in the background.
func geminiCommand(call update, dir string) (string, bool) {
	about := call.output()
	here := strings.HasPrefix(about, "[current working directory "+dir+"]")
	isShell := strings.HasPrefix(call.ToolID, "run_shell_command")
	return call.Title, isShell && here && !strings.HasSuffix(about, "[background]")
}

// geminiReport corrects Gemini CLI's result, whose count lacks side calls and the calls that went wrong.
func (s *session) geminiReport(p *progress, e agent.Ended, used llm.Usage) (agent.Ended, llm.Usage) {
	weigh := e.Ending.Native == "end_turn" && s.host.Gateway == nil
	want := 0
	if weigh {
		want = p.steps + p.repeats
		if !p.stepping { // the last call gave no sign
			want++
			p.finished = false
		}
	}
	logged := s.log.await(s.host.Context(), s.id, want)
	switch {
	case weigh:
		e = p.doubt(e, logged.last, used.Total() > 0)
	case e.Ending.Native == "max_tokens": // its word for a prompt that will not fit
		e.Ending.Reason = end.ContextWindow
	case e.Ending.Native == "max_turn_requests" && !limitsTurns(s.host): // then only its loop detector says so
		e.Ending.Reason = end.Stuck
		e.Ending.Code = end.RepeatedCall
	}
	if logged.used.Total() > used.Total() {
		used = logged.used
	}
	return e, used
}

var modeUpdate = regexp.MustCompile(`^\[MODE_UPDATE\] \w+$`)

var retryThought = regexp.MustCompile(`(?s)^\[Retry \d+/\d+\] (.*?)(?:\.? Retrying in (\d+s)\.*)?\s*$`)

// geminiRetry reads the thought in which Gemini CLI announces a retry.
func geminiRetry(thought string) (agent.Retry, bool) {
	m := retryThought.FindStringSubmatch(thought)
	if m == nil {
		return agent.Retry{}, false
	}
	wait, _ := time.ParseDuration(m[2])
	return agent.Retry{Cause: agent.Relayed(0, m[1]).Ending, Wait: wait}, true
}
