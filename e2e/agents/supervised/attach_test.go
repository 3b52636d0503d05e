package supervised

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/proc"
)

// A console is a program in a terminal.
type console struct {
	t      *testing.T
	file   *os.File
	exited chan struct{}

	mu    sync.Mutex
	shown bytes.Buffer
}

func openConsole(t *testing.T, cmd *exec.Cmd) *console {
	t.Helper()
	cmd.Env = append(cmd.Env[:len(cmd.Env):len(cmd.Env)], "TERM=xterm-256color")
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 120})
	check(t, err)
	c := &console{t: t, file: file, exited: make(chan struct{})}
	go func() {
		defer close(c.exited)
		_, _ = io.Copy(c, file) // it fails when the program has left
		_ = cmd.Wait()
	}()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the terminal showed:\n%s", c.text())
		}
		_ = cmd.Process.Kill() // it has usually exited
		file.Close()
	})
	return c
}

// Write takes the program's output, and tells it where the cursor is when it asks.
func (c *console) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if bytes.Contains(b, []byte("\x1b[6n")) {
		c.types("\x1b[1;1R")
	}
	return c.shown.Write(b)
}

var escapes = regexp.MustCompile(`(\x1b\[[0-9;?<>= ]*[@-~]|\x1b\][^\a\x1b]*(\a|\x1b\\)|\s)+`)

func (c *console) text() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return escapes.ReplaceAllString(c.shown.String(), " ")
}

func (c *console) types(keys string) { _, _ = c.file.WriteString(keys) } // what it then fails to show is awaited in vain

func (c *console) await(word string) {
	c.t.Helper()
	daemon.Until(c.t, word+" in the terminal", func() bool { return strings.Contains(c.text(), word) })
}

// enter types a line, and presses Enter until done. A key that follows others closely is taken for a paste.
func (c *console) enter(line string, done func() bool) {
	c.t.Helper()
	c.types(line)
	daemon.Until(c.t, line+" to be taken", func() bool {
		time.Sleep(300 * time.Millisecond)
		if done() {
			return true
		}
		c.types("\r")
		return false
	})
}

func (c *console) hasExited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// trust answers beforehand what each interface asks at its first start in a folder.
func (s *stage) trust(t *testing.T) {
	s.Env = append(s.Env, "HOME="+copyHome(t, s.Env, strings.NewReplacer())) // the interfaces write to their settings
	user := agenttest.Subject{Env: s.Env}
	switch s.name {
	case "claude":
		user.HomeFile(t, ".claude.json", fmt.Sprintf(
			`{"hasCompletedOnboarding":true,"projects":{%q:{"hasTrustDialogAccepted":true}}}`, s.dir))
	case "gemini":
		s.Env = append(s.Env, "GEMINI_CLI_TRUST_WORKSPACE=true")
	case "codex":
		const name = ".codex/config.toml"
		settings, _ := os.ReadFile(proc.Getenv(user.Env, "HOME") + "/" + name) // behind the gateway it has none
		user.HomeFile(t, name, fmt.Sprintf("%s\n[projects.%q]\ntrust_level = \"trusted\"\n", settings, s.dir))
	}
}

// talk says one thing in a terminal, and awaits the answer.
func (s *stage) talk(t *testing.T, c *console, word string) {
	t.Helper()
	s.play(always(agenttest.Saying("answer" + word)))
	c.enter("prompt"+word, func() bool {
		calls, _ := s.heard()
		return len(calls) > 0
	})
	c.await("answer" + word)
}

func (s *stage) say(t *testing.T, word string, flags ...string) {
	t.Helper()
	s.finishes(t, s.begin(t, always(agenttest.Saying("answer"+word)), "prompt"+word, flags...))
}

func TestAttachKeepsTheWholeHistory(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	for _, p := range programs {
		for _, gateway := range []bool{false, true} {
			if quick := p.name == "claude" || p.name == "codex" && gateway; !quick && os.Getenv(allVar) == "" {
				continue
			}
			name := p.name
			t.Run(name+","+tableName(gateway), func(t *testing.T) {
				t.Parallel()
				s := newStage(t, p, gateway)
				s.trust(t)
				s.say(t, "alpha")
				var before, during struct {
					Session, State string
					Attached       bool
				}
				s.JSON(t, &before, "inspect", s.agent)

				c := openConsole(t, s.Command(t, "attach", s.agent))
				c.await("answeralpha")
				s.talk(t, c, "bravo")
				s.expectSent(t, "answeralpha")
				queued := s.begin(t, always(agenttest.Saying("Done.")), "promptcharlie")
				s.JSON(t, &during, "inspect", s.agent)
				if !during.Attached || during.State != "waiting" {
					t.Errorf("a prompt does not wait for the terminal: %+v", during)
				}
				c.enter(cmp.Or(map[string]string{"pi": "/quit"}[name], "/exit"), c.hasExited)

				s.finishes(t, queued)
				s.expectSent(t, "answeralpha", "promptbravo", "answerbravo", "promptcharlie")
				var after struct{ Session string }
				if s.JSON(t, &after, "inspect", s.agent); after.Session != before.Session || after.Session == "" {
					t.Errorf("the session %q became %q", before.Session, after.Session)
				}
			})
		}
	}
}

var sessionID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func TestASessionBegunByHand(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	for name, args := range map[string][]string{"claude": nil, "codex": {"--no-daemon"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := programNamed(name)
			s, user := newStage(t, p, false), p.install(t, "")
			s.trust(t)
			byHand := func(args ...string) *exec.Cmd {
				cmd := exec.Command(user.Command[0], append(args, "--model", user.Model)...)
				cmd.Dir, cmd.Env = s.dir, s.Env
				return cmd
			}
			c := openConsole(t, byHand(args...))
			c.await(map[string]string{"claude": "Sonnet", "codex": user.Model}[name])
			s.talk(t, c, "alpha")
			c.enter("/exit", c.hasExited)
			ids := sessionID.FindAllString(c.text(), -1) // each says how to resume as it leaves
			if len(ids) == 0 {
				t.Fatal("it named no session")
			}
			id := ids[len(ids)-1]

			s.say(t, "bravo", "--session", id)
			s.expectSent(t, "promptalpha", "answeralpha")
			for session, want := range map[string]string{id: s.agent, "0" + id: "has no session"} {
				if r := s.Run(t, append(s.launch, "--session", session, "Again.")...); !strings.Contains(r.Stderr, want) {
					t.Errorf("another agent for %s: %+v", session, r)
				}
			}
			s.do(t, "rewind", s.agent)
			s.say(t, "charlie")
			s.expectSent(t, "answeralpha", "!promptbravo")

			if name == "claude" { // Codex itself refuses a second process
				var in struct{ Session string }
				s.JSON(t, &in, "inspect", s.agent)
				s.play(always(agenttest.Saying("answerdelta")))
				check(t, byHand("--resume", in.Session, "--print", "promptdelta").Run())
				s.say(t, "echo")
				s.expectSent(t, "answercharlie", "answerdelta")
			}
			if logs := s.Run(t, "logs", s.agent).Stdout; strings.Count(logs, "outside finis") != map[string]int{"claude": 1}[name] {
				t.Errorf("its logs are:\n%s", logs)
			}
		})
	}
}
