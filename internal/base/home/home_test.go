package home

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func TestPlatformDir(t *testing.T) {
	e := env{"HOME": "/u", "LOCALAPPDATA": "/a"}
	for goos, want := range map[string]string{
		"linux": "/u/.local/state/finis", "darwin": "/u/Library/Application Support/finis", "windows": "/a/finis",
	} {
		if got := filepath.ToSlash(platformDir(goos, e.get)); got != want {
			t.Errorf("%s: got %s", goos, got)
		}
	}
	if _, err := Find(env{}.get); err == nil {
		t.Error("found a home in an empty environment")
	}
}

func TestOnlyALiveDaemonGetsTheToken(t *testing.T) {
	h := Home(filepath.Join(t.TempDir(), "home"))
	e := env{"FINIS_HOME": string(h)}
	absent := func(when string) {
		t.Helper()
		if d, err := FindDaemon(e.get); !errors.Is(err, ErrNoDaemon) || d.Token != "" {
			t.Errorf("%s: found %+v, %v", when, d, err)
		}
	}
	absent("without a home")
	first, err := h.Claim(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := first.Announce("http://127.0.0.1:1", "", ""); err != nil {
		t.Fatal(err)
	}
	if d, err := FindDaemon(e.get); err != nil || d != (Daemon{"http://127.0.0.1:1", first.Token, h}) {
		t.Errorf("found %+v, %v", d, err)
	}
	if d, err := FindDaemon(env{"FINIS_HOME": string(h), "FINIS_URL": "http://127.0.0.1:2"}.get); err == nil || d.Token != "" {
		t.Errorf("FINIS_URL alone gave %+v", d)
	}
	if _, err := h.Claim(t.Context()); err == nil || !strings.Contains(err.Error(), "already running") {
		t.Errorf("a second claim: %v", err)
	}
	first.Release()
	absent("after the daemon")

	second, err := h.Claim(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer second.Release()
	absent("while the next daemon starts")
	if !first.First || second.First || second.Token != first.Token {
		t.Errorf("claims: %+v, then %+v", first, second)
	}
	for _, name := range []string{"", tokenFile} {
		if info, err := os.Stat(h.Path(name)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%q: %v, %v", name, info, err)
		}
	}
}

func TestAHomeThatNoShellExpandedIsRefused(t *testing.T) {
	for dir, refused := range map[string]bool{"~": true, "~/finis": true, "$HOME/finis": true, "state/~": false} {
		if _, err := Find(func(string) string { return dir }); (err != nil) != refused {
			t.Errorf("%s: %v", dir, err)
		}
	}
}
