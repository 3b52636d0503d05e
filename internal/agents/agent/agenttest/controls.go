package agenttest

import (
	"bytes"
	"encoding/base64"
	"errors"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/sim"
)

// These are the scenes of [Contract] in which a person has a say.

const (
	// ThreeLines is the file that [Subject.RemoveLine] edits.
	ThreeLines = "one\ntwo\nthree\n"
	// Colours is the input of [Subject.Question].
	Colours = `{"questions":[{"question":"Which colour?","header":"Colour","multiSelect":false,` +
		`"options":[{"label":"Red","description":"Warm"},{"label":"Blue","description":"Cold"}]}]}`

	checkCommand   = "echo checked > check.txt; exit 3"
	grantedCommand = "rm -f scratch.tmp"
)

func (c *contract) holds(name, want string) {
	c.Helper()
	if got, err := os.ReadFile(filepath.Join(c.options.Dir, name)); err != nil || string(got) != want {
		c.Errorf("%s holds %q (%v), want %q, after %+v", name, got, err, want, c.d.Events)
	}
}

func (c *contract) write(name, text string) string {
	c.Helper()
	path := filepath.Join(c.options.Dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		c.Fatal(err)
	}
	return path
}

// unasked runs a turn that must need no permission.
func (c *contract) unasked(prompt string) {
	c.Helper()
	c.d.Unattended = true
	c.d.Send(prompt)
	c.d.Ends(end.EndTurn)
	c.d.Unattended = false
}

// wholeCommand is longer than what agents show of a command, and ends in what they leave out.
func (c *contract) wholeCommand() {
	words := strings.Repeat("it's ", 600)
	command := `mkdir -p sub && cd . && echo "` + words + `" > notes.md`
	c.stage.Play(Calling(c.Shell(command)), Saying("Done."))
	c.d.Send("take notes")
	asked := c.d.Answer(agent.Allow)
	c.d.Ends(end.EndTurn)
	if asked.Command != command || !strings.HasPrefix(asked.Detail, command) {
		c.Errorf("it asked for %+v", asked)
	}
	c.holds("notes.md", words+"\n")
}

func (c *contract) wholeEdit() {
	path := c.write("list.txt", ThreeLines)
	c.stage.Play(append(c.RemoveLine(path), Saying("Done."))...)
	c.d.Send("shorten the list")
	asked := c.d.Answer(agent.AllowAlways)
	c.d.Ends(end.EndTurn)
	if !strings.Contains(asked.Detail+"\n", "\n one\n-two\n three\n") || !slices.Equal(asked.Files, []string{path}) {
		c.Errorf("it asked for %+v", asked)
	}
	c.holds("list.txt", "one\nthree\n")
}

// always follows the grant of edits in wholeEdit. Each grant covers what it says, and nothing more.
func (c *contract) always() {
	c.write("thesis.txt", "years of work")
	replies := c.RemoveLine(c.write("other.txt", ThreeLines))
	shell := func(command string) sim.Reply { return Calling(c.Shell(command)) }
	replies = append(replies, shell(grantedCommand), shell(grantedCommand), shell("rm -f thesis.txt"), Saying("Done."))
	c.stage.Play(replies...)
	c.d.Send("tidy up")
	first := c.d.Answer(agent.AllowAlways)
	second := c.d.Answer(agent.Deny)
	c.d.Ends(end.EndTurn)
	if first.Command != grantedCommand || first.Always != "run exactly this command" ||
		second.Command != "rm -f thesis.txt" {
		c.Errorf("it asked for %+v, and %+v", first, second)
	}
	c.holds("other.txt", "one\nthree\n")
	c.holds("thesis.txt", "years of work")
}

// check runs the check command twice. It fails, and the same way each time.
func (c *contract) check() {
	c.stage.Play(Calling(c.Shell(checkCommand)), Calling(c.Shell(checkCommand)), Saying("Done."))
	c.unasked("check your work")
	c.holds("check.txt", "checked\n")
	calls, results := All[agent.ToolCall](c.d), All[agent.ToolResult](c.d)
	if len(calls) != 2 || len(results) != 2 || calls[0].Input != calls[1].Input ||
		results[0].Output != results[1].Output {
		c.Fatalf("equal calls differ: %+v", c.d.Events)
	}
	if !results[0].Failed && !c.HidesStatus {
		c.Errorf("a command that failed gave %+v", results[0])
	}
}

func (c *contract) reason() {
	c.stage.Play(Calling(c.Shell("touch refused.txt")), Saying("Very well."))
	c.d.Send("make a file")
	if err := c.d.Deny(c.Context(), Await[agent.Permission](c.d).ID, "prompt in a reason"); err != nil {
		c.Fatal(err)
	}
	c.d.Ends(end.EndTurn)
	c.remembers("in a reason", true)
	if _, err := os.Stat(filepath.Join(c.options.Dir, "refused.txt")); err == nil {
		c.Error("a denied command ran")
	}
}

func (c *contract) question() {
	c.stage.Play(Calling(c.Question, Colours), Saying("So be it."))
	c.d.Send("choose")
	q := Await[agent.Question](c.d)
	if len(q.Items) != 1 || q.Items[0].Text != "Which colour?" ||
		!slices.Equal(q.Items[0].Choices, []string{"Red", "Blue"}) {
		c.Errorf("it asked %+v", q)
	}
	if err := c.d.Running.Answer(c.Context(), q.ID, "prompt in an answer"); err != nil {
		c.Fatal(err)
	}
	c.d.Ends(end.EndTurn)
	c.remembers("in an answer", true)
}

// steer adds a prompt while a tool waits, and again while the last answer is being written.
func (c *contract) steer() {
	steer := func(word string) {
		c.Helper()
		if err := c.d.Steer(c.Context(), "prompt "+word); err != nil {
			c.Fatal(err)
		}
	}
	c.stage.Play(Calling(c.Shell("touch steered.txt")), Saying("Turning."))
	c.d.Send("go straight on")
	asked := Await[agent.Permission](c.d)
	steer("at a tool")
	if err := c.d.Permit(c.Context(), asked.ID, agent.Allow); err != nil {
		c.Fatal(err)
	}
	c.d.Ends(end.EndTurn)
	c.remembers("at a tool", true)

	slow := Saying("Nearly at the end.")
	slow.Pace = steerPace
	c.stage.Play(slow, Saying("Turning."))
	c.d.Send("go straight on")
	Await[agent.Text](c.d)
	steer("in the last answer")
	c.d.Ends(end.EndTurn)
	c.remembers("in the last answer", true)

	if err := c.d.Steer(c.Context(), "too late"); !errors.Is(err, agent.ErrTurnOver) {
		c.Errorf("a prompt for a turn that is over gave %v", err)
	}
}

// steerPace leaves a prompt about a second to reach an agent that is writing its answer.
const steerPace = 250 * time.Millisecond

// image looks for the data of any image, since some agents encode it again.
func (c *contract) image() {
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 256, 256))); err != nil {
		c.Fatal(err)
	}
	c.stage.Play(Saying("A black square."))
	c.d.Send("what is this?", c.write("square.png", picture.String()))
	c.d.Ends(end.EndTurn)
	sent := func(magic string) bool {
		return strings.Contains(c.stage.Sent(), base64.StdEncoding.EncodeToString([]byte(magic)))
	}
	if !sent("\x89PNG\r\n") && !sent("\xff\xd8\xff") && !strings.Contains(c.stage.Sent(), "image/webp") {
		c.Error("the model got no image")
	}
}
