package schedule

import (
	"os"
	"testing"

	"github.com/finis/finis/internal/base/sqldb/dbtest"
)

func TestAPromptGoesEvenIfItsHostWasDown(t *testing.T) {
	db := dbtest.Open(t, dbtest.SQLite(t))
	here, there := newRig(t, db, "here"), newRig(t, db, "there")
	deleted, kept := here.hourly(Settings{}, "say secret"), here.hourly(Settings{}, "say hello")
	must(there.Delete(t.Context(), deleted))

	elsewhere := here.Config
	elsewhere.DB = dbtest.Open(t, dbtest.SQLite(t))
	must(Open(t.Context(), elsewhere)).Close()
	if files := must(os.ReadDir(here.Dir)); len(files) != 2 {
		t.Fatalf("the wrong database left %d prompts", len(files))
	}
	check(here.removeDeletedPrompts(t.Context()))
	if files := must(os.ReadDir(here.Dir)); len(files) != 1 || files[0].Name() != kept {
		t.Errorf("left %v", files)
	}
}
