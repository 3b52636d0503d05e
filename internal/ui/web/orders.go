package web

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
)

// launch reads the form for a new agent.
func (r *request) launch() (control.Launch, error) {
	budget, budgetErr := optional(r, "budget", parseBudget)
	timeout, timeoutErr := optional(r, "timeout", format.ParseDuration)
	maxTurns, maxTurnsErr := optional(r, "max-turns", func(text string) (n int, err error) {
		err = format.ParsePositive(&n, text)
		return n, err
	})
	return control.Launch{
		Kind:      strings.TrimSuffix(r.field("kind")+","+r.field("next-kind"), ","),
		Prompt:    r.PostFormValue("prompt"),
		Dir:       expandHome(r.field("cwd")),
		Model:     r.field("model"),
		Mode:      agent.Mode(r.field("mode")),
		Gateway:   r.field("gateway") != "",
		Budget:    budget,
		MaxTurns:  maxTurns,
		TimeoutMS: timeout.Milliseconds(),
		Worktree:  r.field("worktree") != "",
		Name:      r.field("agent-name"),
		Base:      r.field("base"),
		Setup:     r.field("setup"),
		Check:     r.field("check"),
		Auto:      r.field("auto") != "",
	}, cmp.Or(budgetErr, timeoutErr, maxTurnsErr)
}

// expandHome does for a form what a shell does for a command: ~ is the home of the user that finis runs as.
func expandHome(dir string) string {
	userHome, err := os.UserHomeDir()
	if err != nil || dir != "~" && !strings.HasPrefix(filepath.ToSlash(dir), "~/") {
		return dir
	}
	return filepath.Join(userHome, dir[1:])
}

func run(r *request) (outcome, error) {
	in, err := r.launch()
	if err != nil {
		return outcome{}, err
	}
	started, err := do(r, control.Run, in)
	return outcome{next: "/agents/" + started.Agent}, err
}

func orderAgent(r *request) (_ outcome, err error) {
	ref := control.Ref{ID: r.PathValue("id")}
	switch verb := r.PathValue("verb"); verb {
	case "send", "replace":
		message := control.Message{Ref: ref, Prompt: r.PostFormValue("prompt"), Replace: verb == "replace"}
		_, err = do(r, control.Send, message)
	case "resume":
		return outcome{}, resume(r, ref)
	case "stop":
		_, err = do(r, control.Stop, ref)
	case "reload":
		_, err = do(r, control.ReloadAgent, control.Reloading{Ref: ref})
	case "permit":
		answer := control.Answer{Ref: ref, Request: r.field("request"), Decision: agent.Decision(r.field("decision"))}
		_, err = do(r, control.Permit, answer)
	case "rewind":
		_, err = do(r, control.Rewind, control.Rewinding{Ref: ref, To: r.field("to"), Files: r.field("files") != ""})
	case "archive", "delete":
		return archive(r, control.Archiving{Ref: ref, Delete: verb == "delete"})
	default:
		err = control.Errorf(control.NotFound, "an agent takes no such order")
	}
	return outcome{}, err
}

func resume(r *request, ref control.Ref) error {
	budget, err := optional(r, "budget", parseBudget)
	if err != nil {
		return err
	}
	_, err = do(r, control.Resume, control.Resumption{
		Ref: ref, Budget: budget, Kind: r.field("kind"), Model: r.field("model"),
	})
	return err
}

func archive(r *request, in control.Archiving) (outcome, error) {
	gone, err := do(r, control.Archive, in)
	out := outcome{next: "/"}
	if gone.Worktree != nil {
		folder, branch := format.Remains(*gone.Worktree)
		out.notice = strings.TrimSpace(folder + " " + branch)
	}
	return out, err
}
