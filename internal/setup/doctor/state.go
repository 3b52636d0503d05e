package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/sqldb"
)

// Home checks that a home can be written, and keeps its secrets.
func Home(h home.Home) Finding {
	f := Finding{Check: "home"}
	probe, err := os.CreateTemp(string(h), "doctor.*")
	if errors.Is(err, fs.ErrNotExist) {
		return f.Found(Absent, "%s; `finis serve` makes it", h)
	} else if err == nil {
		_, err = probe.WriteString("\n")
		err = errors.Join(err, probe.Close(), os.Remove(probe.Name()))
	}
	if err != nil {
		return f.Found(Failed, "cannot be written: %v", err).
			Mend("give yourself the folder and room on its disk, or set FINIS_HOME to another")
	}
	var open []string
	for _, name := range []string{"token", "finis.db", "transcripts"} {
		if info, err := os.Stat(h.Path(name)); err == nil && runtime.GOOS != "windows" &&
			info.Mode().Perm()&0o077 != 0 {
			open = append(open, name)
		}
	}
	if len(open) > 0 {
		return f.Found(Warning, "other users are allowed at %s in %s", strings.Join(open, ", "), h).
			Mend("in that folder, run `chmod go= %s`", strings.Join(open, " "))
	}
	return f.Found(OK, "%s", h)
}

// Database opens a database as any command would, but does not create one.
func Database(ctx context.Context, source string) Finding {
	f := Finding{Check: "database"}
	name := "PostgreSQL"
	fix := "check `database` in the configuration, and that the server is up"
	if !sqldb.IsURL(source) {
		name = source
		fix = "if the file is damaged, restore it from a copy, or move it away to start with no keys or records"
		if _, err := os.Stat(source); errors.Is(err, fs.ErrNotExist) {
			return f.Found(Absent, "%s; `finis serve` makes it", source)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	db, err := sqldb.Open(ctx, source)
	if err != nil {
		return f.Found(Failed, "%v", err).Mend("%s", fix)
	}
	defer db.Close()
	verdict := "ok"
	if !db.Postgres() {
		err = db.Query(ctx, "PRAGMA quick_check(1)").Scan(&verdict)
	}
	if err == nil && verdict == "ok" {
		_, err = db.Exec(ctx, "DELETE FROM turns WHERE id = ''") // no row, but it needs the right to write
	}
	switch {
	case ctx.Err() != nil:
		return f.Found(Warning, "%s opens, but was not checked through in %s", name, checkTimeout)
	case err != nil:
		return f.Found(Failed, "%s: %v", name, err).Mend("%s", fix)
	case verdict != "ok":
		return f.Found(Failed, "%s is damaged", name).Mend("%s", fix)
	}
	return f.Found(OK, "%s", name)
}
