package claude

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// chosenFile is in the state folder.
const chosenFile = "claude-chosen.json"

// chosen is what the commands /effort and /model have set. Claude Code forgets
// both with its process, so finis passes them to the next one.
type chosen struct {
	Effort choice `json:"effort,omitzero"`
	Model  choice `json:"model,omitzero"`
}

// A choice holds for as long as finis's own option is the one that it replaced.
type choice struct {
	Value    string `json:"value"`
	Replaces string `json:"replaces"`
}

func (c choice) over(option string) string {
	if c != (choice{}) && c.Replaces == option {
		return c.Value
	}
	return option
}

func readChosen(o agent.Options) chosen {
	text, _ := os.ReadFile(filepath.Join(o.StateDir, chosenFile)) // most agents have none
	return jsonrpc.Decode[chosen](text)
}

// remember notes what a command has set, if Claude Code's reply says that it did.
func remember(o agent.Options, command, reply string) error {
	words := strings.Fields(command)
	if len(words) != 2 {
		return nil
	}
	c := readChosen(o)
	switch level := strings.ToLower(words[1]); {
	case words[0] == "/effort" && slices.Contains(efforts, level):
		c.Effort = choice{level, o.Effort}
	case words[0] == "/effort" && level == "auto":
		c.Effort = choice{"", o.Effort}
	case words[0] == "/model" && strings.HasPrefix(reply, "Set model to"):
		c.Model = choice{words[1], o.Model}
	default:
		return nil
	}
	return agent.WriteJSON(filepath.Join(o.StateDir, chosenFile), c)
}
