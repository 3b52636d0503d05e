package autostart

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/internal/testenv"
)

const secret = "made-up 'key' \"$HOME\" `id` \\ %h #"

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// install installs, under awkward names, a program that prints what it was given.
func install(t *testing.T, goos string) (Service, []string, Change) {
	user := filepath.Join(t.TempDir(), "a user")
	s := must(Find(goos, func(name string) string {
		return map[string]string{"HOME": user, "FINIS_HOME": filepath.Join(user, `100% <"fin&is"> $x`)}[name]
	}))
	command := []string{filepath.Join(t.TempDir(), "my 5% $finis"), "serve", "--config", `/a "b" $HOME ; %h.yaml`}
	check(os.WriteFile(command[0], []byte("#!/bin/sh\nprintf '%s\\n' \"$ACME_KEY\" \"$@\"\n"), 0o700))
	c := must(s.Install(command, map[string]string{"ACME_KEY": secret}))
	if strings.Contains(string(must(os.ReadFile(c.Unit))), "made-up") || must(os.Stat(c.EnvFile)).Mode() != 0o600 {
		t.Error("others can read the key")
	}
	return s, command, c
}

// verify only reads the file: it reaches no service manager.
func TestSystemdAcceptsTheUnit(t *testing.T) {
	s, _, c := install(t, "linux")
	verify := exec.Command(testenv.System(t, "systemd-analyze"), "verify", "--user", "--man=no", "--generators=no", c.Unit)
	verify.Env = []string{"HOME=" + t.TempDir(), "XDG_RUNTIME_DIR=" + t.TempDir(), "SYSTEMD_LOG_LEVEL=debug"}
	out, err := verify.CombinedOutput()
	for _, want := range []string{"EnvironmentFile: " + c.EnvFile + "\n", "Environment: FINIS_HOME=" + string(s.home) + "\n", "KillMode: mixed"} {
		if err != nil || !strings.Contains(string(out), want) || strings.Contains(string(out), c.Unit+":") {
			t.Fatalf("%v; want %s in:\n%s", err, want, out)
		}
	}
}

func TestLaunchdsCommandGetsTheVariables(t *testing.T) {
	_, command, c := install(t, "darwin")
	check(os.WriteFile(c.EnvFile, []byte("\uFEFF"+strings.ReplaceAll(string(must(os.ReadFile(c.EnvFile))), "\n", "\r\n")), 0o600))
	var plist struct {
		Words []string `xml:"dict>array>string"`
	}
	check(xml.Unmarshal(must(os.ReadFile(c.Unit)), &plist))
	cmd := exec.Command(plist.Words[0], plist.Words[1:]...)
	cmd.Env = []string{}
	if got := string(must(cmd.Output())); got != secret+"\n"+strings.Join(command[1:], "\n")+"\n" {
		t.Errorf("the program got %q", got)
	}
}

func TestInstallAgainAndUninstall(t *testing.T) {
	s, command, c := install(t, "linux")
	check(os.WriteFile(c.EnvFile, []byte("\uFEFFACME_KEY=old\r\n# mine\r\nMINE=1"), 0o600))
	c = must(s.Install(command, map[string]string{"ACME_KEY": "new\n"}))
	if got := string(must(os.ReadFile(c.EnvFile))); got != "# mine\nMINE=1\nACME_KEY=\"new\"\n" || !slices.Equal(c.Variables, []string{"ACME_KEY", "MINE"}) {
		t.Errorf("%q, %v", got, c.Variables)
	}
	for _, env := range []map[string]string{{"A": "1\nB=2"}, {"A=B": "1"}, {"$(id)": "1"}} {
		if _, err := s.Install(command, env); err == nil {
			t.Errorf("took %q", env)
		}
	}
	if _, err := s.Install([]string{"/bin/finis", "x\nExecStartPre=/bin/true"}, nil); err == nil {
		t.Error("took a line break")
	}
	must(s.Uninstall())
	if _, err := s.Uninstall(); err == nil || len(must(os.ReadDir(string(s.home)))) > 0 {
		t.Error("something is left")
	}

	check(os.WriteFile(c.Unit, []byte("[Service]\n"), 0o600))
	_, installErr := s.Install(command, nil)
	if _, err := s.Uninstall(); err == nil || installErr == nil || string(must(os.ReadFile(c.Unit))) != "[Service]\n" {
		t.Error("touched a unit that a person wrote")
	}
}
