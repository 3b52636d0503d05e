//go:build unix

package main

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/testenv"
)

// testdata/homes/1-ENGINE is what release dc5c3d0 left when it was killed. It
// has keys with budgets, a call that failed over, a call and a turn in flight,
// a queued prompt, a parent with a child and a worktree, two schedules, an
// undelivered hook, and totals whose calls `retention` has deleted.
//
// facts.json has what that release printed after its next start, less what
// depends on the day or on how work in flight is closed. Never change either.
type storedFacts struct {
	Keys    map[string]string `json:"keys"`
	Answers []struct {
		Command string `json:"command"`
		Printed any    `json:"printed"`
	} `json:"answers"`
}

// storedRoot is the folder in which the release had its home and its repository.
const storedRoot = "/srv/stored"

func TestTheReleasesHomesOpenWhole(t *testing.T) {
	t.Parallel()
	t.Cleanup(dbtest.Stop)
	for _, engine := range []string{"sqlite", "postgres"} {
		t.Run(engine, func(t *testing.T) {
			h := restore(t, engine)
			h.supervise()
			// On PostgreSQL, the killed replica's call is closed once it has missed its heartbeats.
			h.until("the call in flight to be closed", func() bool {
				return strings.Contains(h.finis("calls", "--key", "batch", "--json"), `"shutdown"`)
			})
			h.printsWhatTheReleaseDid()
			h.goesOnWorking()
		})
	}
}

// A storedHome is a copy of a fixture, moved into a temporary folder.
type storedHome struct {
	*rig
	root     string
	facts    storedFacts
	worktree string
}

func (h *storedHome) finis(args ...string) string {
	h.Helper()
	return h.run(binary(h.T), args...)
}

func (h *storedHome) read(file string) []byte {
	text, err := os.ReadFile(file)
	h.check(err)
	return text
}

func (h *storedHome) relocate(stored []byte) []byte {
	return bytes.ReplaceAll(stored, []byte(storedRoot), []byte(h.root))
}

func restore(t *testing.T, engine string) *storedHome {
	fixture := "testdata/homes/1-" + engine
	h := &storedHome{rig: newRig(t)}
	root, err := filepath.EvalSymlinks(h.home)
	h.check(err)
	h.root = root
	h.home = filepath.Join(root, "home")
	h.env = append(testenv.Env(t, filepath.Dir(binary(t)), root), "FINIS_HOME="+h.home)
	h.check(os.CopyFS(h.home, os.DirFS(fixture+"/home")))
	h.check(json.Unmarshal(h.relocate(h.read(fixture+"/facts.json")), &h.facts))

	config := string(h.read(fixture + "/home/finis.yaml"))
	config = strings.ReplaceAll(config, "http://127.0.0.1:9000", newProvider(t).URL)
	if engine == "postgres" {
		url := dbtest.Postgres(t)
		config = strings.ReplaceAll(config, "postgres://finis@127.0.0.1/postgres?sslmode=disable", url)
		h.restoreDatabase("pgx", url, string(h.read(fixture+"/dump.sql")))
	} else {
		h.restoreDatabase("sqlite3", filepath.Join(h.home, "finis.db"), "")
	}
	h.write("finis.yaml", config)
	h.restorePlaces()
	h.restoreRepository()
	return h
}

// restorePlaces moves the HOME and PATH that each agent remembers.
func (h *storedHome) restorePlaces() {
	h.check(os.Symlink(filepath.Dir(binary(h.T)), filepath.Join(h.root, "bin")))
	files, err := filepath.Glob(filepath.Join(h.home, "agents", "*.places"))
	h.check(err)
	for _, file := range files {
		h.check(os.WriteFile(file, h.relocate(h.read(file)), 0o600))
	}
}

// restoreDatabase loads a dump and moves the paths in it. It uses the bare
// driver, so that the daemon is the first to migrate.
func (h *storedHome) restoreDatabase(driver, source, dump string) {
	db, err := sql.Open(driver, source)
	h.check(err)
	defer db.Close()
	if dump != "" {
		_, err = db.Exec(dump)
		h.check(err)
	}
	move := `UPDATE %[1]s SET %[2]s = CAST(replace(CAST(%[2]s AS TEXT), $1, $2) AS BLOB)`
	if driver == "pgx" {
		move = `UPDATE %[1]s SET %[2]s = convert_to(replace(convert_from(%[2]s, 'UTF8'), $1, $2), 'UTF8')`
	}
	for table, column := range map[string]string{"agents": "record", "schedules": "record", "deliveries": "event"} {
		_, err = db.Exec(fmt.Sprintf(move, table, column), storedRoot, h.root)
		h.check(err)
	}
}

// restoreRepository makes the commit that the worktree started from, and links
// the two again. Git cannot store another repository's .git.
func (h *storedHome) restoreRepository() {
	testenv.System(h.T, "git")
	worktrees, err := filepath.Glob(filepath.Join(h.home, "worktrees", "*"))
	h.check(err)
	h.worktree = worktrees[0]
	const script = `set -e; cd "$0"
export GIT_AUTHOR_NAME=test GIT_AUTHOR_EMAIL=test@example.com GIT_AUTHOR_DATE=2027-01-01T00:00:00Z
export GIT_COMMITTER_NAME=test GIT_COMMITTER_EMAIL=test@example.com GIT_COMMITTER_DATE=2027-01-01T00:00:00Z
git init -q -b main shop; git -C shop commit -q --allow-empty -m start
mv "$1" kept; git -C shop worktree add -q -b "finis/${1##*/}" "$1"; mv kept/* "$1"`
	h.run("sh", "-c", script, h.root, h.worktree)
}

func (h *storedHome) printsWhatTheReleaseDid() {
	for _, answer := range h.facts.Answers {
		out := h.finis(append(strings.Fields(answer.Command), "--json")...)
		values := h.decodeAll(out)
		printed := values[0]
		isLog := strings.HasPrefix(answer.Command, "logs")
		if isLog {
			printed = values
		}
		if lost := missing(answer.Printed, printed); lost != "" {
			h.Errorf("finis %s lost %s:\n%s", answer.Command, lost, out)
		}
		if rows, ok := printed.([]any); ok && !isLog && len(rows) != len(answer.Printed.([]any)) {
			h.Errorf("finis %s has rows that the release had not:\n%s", answer.Command, out)
		}
	}
}

func (h *storedHome) decodeAll(text string) (values []any) {
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	for decoder.PeekKind() != 0 {
		var value any
		h.check(json.UnmarshalDecode(decoder, &value))
		values = append(values, value)
	}
	if len(values) == 0 {
		h.check(io.ErrUnexpectedEOF)
	}
	return values
}

// missing names a part of the JSON value want that got lacks. A later version
// may add fields, and order a list differently.
func missing(want, got any) string {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if lost := missing(value, fields[name]); lost != "" {
				return name + ": " + lost
			}
		}
	case []any:
		items, _ := got.([]any)
		for _, item := range want {
			if !slices.ContainsFunc(items, func(other any) bool { return missing(item, other) == "" }) {
				return fmt.Sprint(item)
			}
		}
	default:
		if want != got {
			return fmt.Sprint(want)
		}
	}
	return ""
}

func (h *storedHome) goesOnWorking() {
	var keys []struct {
		Name   string `json:"name"`
		Budget struct {
			Spent string `json:"spent_usd"`
		} `json:"budget"`
	}
	h.json(&keys, "keys", "ls")
	for _, key := range keys {
		if key.Name == "batch" && key.Budget.Spent == "0" {
			h.Error("the call that was in flight was not charged")
		}
	}

	for name, want := range map[string]int{"ci": http.StatusOK, "gone": http.StatusUnauthorized} {
		h.key = h.facts.Keys[name]
		got, body, err := h.ask("either")
		h.check(err)
		if got.status != want {
			h.Errorf("key %s got %d, want %d: %s", name, got.status, want, body)
		}
	}

	events := filepath.Join(h.root, "events")
	h.check(os.WriteFile(filepath.Join(h.root, "notify"), []byte("#!/bin/sh\ncat >>'"+events+"'\n"), 0o700))
	h.until("the undelivered event", func() bool {
		h.finis("hooks", "retry")
		text, _ := os.ReadFile(events)
		return bytes.Contains(text, []byte("max_tokens"))
	})

	if out := h.finis("schedule", "inspect", "yearly"); !strings.Contains(out, "say happy new year") {
		h.Errorf("the schedule lost its prompt:\n%s", out)
	}
	parent := filepath.Base(h.worktree)
	h.finis("send", parent, "--detach", "call fast\nsh cat notes.txt")
	h.until("the agent to call the gateway and read its worktree", func() bool {
		return strings.Contains(h.finis("logs", parent), "200draft")
	})
}
