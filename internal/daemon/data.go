package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"time"

	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/ui/cli"
)

// openDatabase opens source, and converts what an earlier version stored. That takes
// a while with many calls, so it logs how far it is.
func (b backend) openDatabase(ctx context.Context, source string) (*sqldb.DB, error) {
	db, err := sqldb.Open(ctx, source)
	if err != nil {
		return nil, err
	}
	var loggedAt time.Time
	var logged int64
	err = ledger.Upgrade(ctx, db, func(done, all int64) {
		isLast := done == all && logged < all
		if isLast || time.Since(loggedAt) > 2*time.Second {
			b.log.Info("upgrading the records of calls; it is safe to stop, and the next start goes on",
				"done", done, "of", all)
			loggedAt, logged = time.Now(), done
		}
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// findData returns the home, and the URL that its configuration puts in place of its SQLite file.
func (b backend) findData(named string) (h home.Home, url string, err error) {
	if b.getenv("FINIS_URL") != "" {
		return "", "", errors.New("this works on the files in FINIS_HOME, not through FINIS_URL; unset that, " +
			"on the daemon's machine")
	}
	h, err = home.Find(b.getenv)
	if err != nil {
		return "", "", err
	}
	c, err := b.load(named, h.LastConfig())
	if err != nil {
		return "", "", err
	}
	return h, c.DatabaseURL, nil
}

func hasSQLite(h home.Home) error {
	if _, err := os.Stat(h.Database()); errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s has no SQLite database; check FINIS_HOME", h)
	}
	return nil
}

// Backup implements [cli.Data].
func (b backend) Backup(ctx context.Context, named, file string) error {
	h, url, err := b.findData(named)
	if err != nil {
		return err
	}
	if url != "" {
		return errors.New("this home's database is PostgreSQL; back it up with pg_dump")
	}
	if err := hasSQLite(h); err != nil {
		return err
	}
	return sqldb.Backup(ctx, h.Database(), file)
}

// Copy implements [cli.Data].
func (b backend) Copy(ctx context.Context, named, url string, progress func(done, all int64)) (
	copied cli.Copied, err error,
) {
	h, configured, err := b.findData(named)
	if err != nil {
		return copied, err
	}
	url = cmp.Or(url, configured)
	if !sqldb.IsURL(url) {
		return copied, errors.New("name the target as a postgres:// URL, here or as `database` in the configuration")
	}
	if err := hasSQLite(h); err != nil {
		return copied, err
	}
	err = alone(h, "finis is running on this home, and the copy would lack its next calls; run `finis shutdown` first",
		func() error {
			copied, err = b.copyHome(ctx, h, url, progress)
			return err
		})
	return copied, err
}

// alone runs f while no daemon can start, or fails with refusal if one owns the home.
func alone(h home.Home, refusal string, f func() error) error {
	outcome := errors.New(refusal)
	err := h.Borrow(func() error {
		outcome = f()
		return nil
	})
	return cmp.Or(err, outcome)
}

// endOpenCalls ends the calls that a crash left. On PostgreSQL the replicas do, by heartbeat.
func endOpenCalls(ctx context.Context, db *sqldb.DB) error {
	if db.Postgres() {
		return nil
	}
	l, err := ledger.Open(ctx, db)
	if err != nil {
		return err
	}
	return closeLedger(l)
}

func (b backend) copyHome(
	ctx context.Context, h home.Home, url string, progress func(done, all int64),
) (copied cli.Copied, err error) {
	from, err := b.openDatabase(ctx, h.Database())
	if err != nil {
		return copied, err
	}
	defer from.Close()
	to, err := b.openDatabase(ctx, url)
	if err != nil {
		return copied, err
	}
	defer to.Close()
	// A restored backup names the host that it came from, which would never return for its rows.
	adoptErr := from.Adopt(ctx, h.Name(), "agents", "schedules", "deliveries")
	if err := cmp.Or(adoptErr, endOpenCalls(ctx, from)); err != nil {
		return copied, err
	}
	copied.Tables, err = sqldb.Copy(ctx, from, to, progress)
	if err != nil {
		return copied, err
	}
	var sums [2][]usage.Row
	for i, db := range []*sqldb.DB{from, to} {
		r := usage.NewReader(db)
		all, errAll := r.Usage(ctx, usage.Filter{})
		parts, errParts := r.Usage(ctx, usage.Filter{}, usage.ByKey, usage.ByModel, usage.ByReason)
		if err := cmp.Or(errAll, errParts); err != nil {
			return copied, fmt.Errorf("the rows were copied, but their totals could not be compared: %w", err)
		}
		sums[i] = append(all, parts...)
	}
	if !reflect.DeepEqual(sums[0], sums[1]) {
		return copied, errors.New("the copy's totals differ from the original's; do not use it")
	}
	copied.Totals = sums[1][0].Totals
	return copied, nil
}

// retain deletes the records that have outlived the retention, now and every
// hour, until stop is called.
func (d *daemon) retain(db *sqldb.DB) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			if days := int(d.current.Load().config.Retention); days > 0 {
				if n, err := ledger.Prune(ctx, db, time.Now().AddDate(0, 0, -days)); err != nil && ctx.Err() == nil {
					d.log.Warn("retention will try again in an hour", "error", err)
				} else if n > 0 {
					d.log.Info("deleted old records; their totals stay", "calls", n)
				}
			}
			select {
			case <-time.After(time.Hour):
			case <-ctx.Done():
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
