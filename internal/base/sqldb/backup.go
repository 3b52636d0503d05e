package sqldb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ncruces/go-sqlite3/driver"
)

// Backup writes one snapshot of the SQLite database at path, which may be in
// use, to a new file. It does not upgrade the schema. The file appears whole or not at all.
func Backup(ctx context.Context, path, to string) error {
	if _, err := os.Stat(path); err != nil {
		return err
	}
	if _, err := os.Lstat(to); err == nil {
		return fmt.Errorf("%s exists already; name a new file", to)
	}
	to, err := filepath.Abs(to)
	if err != nil {
		return err
	}
	part, err := os.CreateTemp(filepath.Dir(to), "."+filepath.Base(to)+".*")
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write in %s: %w", filepath.Dir(to), e.Err)
	} else if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	if err := errors.Join(vacuumInto(ctx, path, part.Name()), part.Sync(), part.Close()); err != nil {
		return fmt.Errorf("back up %s: %w", path, err)
	}
	return os.Rename(part.Name(), to)
}

func vacuumInto(ctx context.Context, path, to string) error {
	db, err := driver.Open(fileURI(path, "busy_timeout(60000)"))
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "VACUUM INTO ?", to); err != nil {
		return err
	}
	// The copy must be ready to take the original's place, and VACUUM leaves the mode behind.
	backup, err := driver.Open(fileURI(to))
	if err != nil {
		return err
	}
	_, err = backup.ExecContext(ctx, "PRAGMA journal_mode=wal")
	return errors.Join(err, backup.Close())
}
