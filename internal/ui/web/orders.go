package web

import (
	"cmp"
	"encoding/base64"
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
	pictures, picturesErr := r.pictures()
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
		Team:      r.field("team"),
		Effort:    r.field("effort"),
		Session:   r.field("session"),
		Pictures:  pictures,
		Check:     r.field("check"),
		Auto:      r.field("auto") != "",
	}, cmp.Or(budgetErr, timeoutErr, maxTurnsErr, picturesErr)
}

// pictures reads the images that the script sends in base64.
func (r *request) pictures() (pictures control.Pictures, _ error) {
	for _, text := range r.PostForm["image"] {
		image, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return pictures, control.Errorf(control.Invalid, "an image did not arrive whole")
		}
		pictures.Pasted = append(pictures.Pasted, image)
	}
	return pictures, nil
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
	case "send", "replace", "steer":
		return outcome{}, send(r, control.Message{Ref: ref, Replace: verb == "replace", Now: verb == "steer"})
	case "resume":
		return outcome{}, resume(r, ref)
	case "stop":
		_, err = do(r, control.Stop, ref)
	case "reload":
		_, err = do(r, control.ReloadAgent, control.Reloading{Ref: ref})
	case "permit":
		return outcome{}, permit(r, ref)
	case "rewind":
		return rewind(r, control.Rewinding{Ref: ref, To: r.field("to"), Files: r.field("files") != ""})
	case "archive", "delete":
		return archive(r, control.Archiving{Ref: ref, Delete: verb == "delete"})
	default:
		err = control.Errorf(control.NotFound, "an agent takes no such order")
	}
	return outcome{}, err
}

func send(r *request, message control.Message) (err error) {
	message.Prompt = r.PostFormValue("prompt")
	message.Pictures, err = r.pictures()
	if err != nil {
		return err
	}
	_, err = do(r, control.Send, message)
	return err
}

func permit(r *request, ref control.Ref) error {
	answer := control.Answer{Ref: ref, Request: r.field("request"), Decision: agent.Decision(r.field("decision"))}
	if answer.Decision == agent.Deny {
		answer.Reason = r.field("reason")
	}
	_, err := do(r, control.Permit, answer)
	return err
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

func rewind(r *request, in control.Rewinding) (outcome, error) {
	rewound, err := do(r, control.Rewind, in)
	if err != nil || rewound.Undone == nil {
		return outcome{}, err
	}
	return outcome{next: "/agents/" + rewound.ID, notice: format.Undone(*rewound.Undone)}, nil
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
