package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/ledger"
)

// Data is the part of a [Backend] that works on a home's SQLite file.
type Data interface {
	// Backup writes a snapshot to a new file, also while the daemon runs.
	Backup(ctx context.Context, config, file string) error
	// Copy fills the PostgreSQL database at url, or else the configured one.
	Copy(ctx context.Context, config, url string, progress func(done, all int64)) (Copied, error)
}

// Copied is what a copy moved. Its totals are the same in both databases.
type Copied struct {
	Tables []sqldb.Table `json:"tables"`
	Totals ledger.Totals `json:"totals"`
}

func (s *session) db() *cobra.Command {
	return parent(&cobra.Command{
		Use:   "db",
		Short: "Back up the database, or copy it to PostgreSQL",
		Example: `  finis db backup finis-monday.db
  finis db copy postgres://finis@db.example/finis`,
	}, s.dbBackup(), s.dbCopy())
}

func (s *session) dbBackup() *cobra.Command {
	type backup struct {
		File string `json:"file"`
	}
	return s.withJSON(s.command(&cobra.Command{
		Use:   "backup FILE",
		Short: "Write a snapshot of the SQLite database to a new file",
		Long: `Write a snapshot of the SQLite database to a new file. The daemon may be running.
To restore it, put it in an empty FINIS_HOME as finis.db.`,
		Example: "  finis db backup finis-monday.db",
	}, func(ctx context.Context, args []string) error {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt) // so that half a backup is removed
		defer stop()
		if err := s.backend.Backup(ctx, s.config, args[0]); err != nil {
			return err
		}
		return present(s, backup{args[0]}, func(b backup) { s.out.say("Wrote %s.", b.File) })
	}))
}

func (s *session) dbCopy() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:   "copy [URL]",
		Short: "Copy the SQLite database to an empty PostgreSQL one",
		Long: `Copy the SQLite database to an empty PostgreSQL one, and compare their totals. The
default target is the configuration's database. Stop the daemon first. The SQLite file
is kept, and a copy that is interrupted leaves the target empty.`,
		Example: `  finis shutdown
  finis db copy postgres://finis@db.example/finis`,
	}, func(ctx context.Context, args []string) error {
		bar := progressBar{screen: s.errOut, shown: -1}
		copied, err := s.backend.Copy(ctx, s.config, strings.Join(args, ""), bar.set)
		bar.clear()
		if err != nil {
			return err
		}
		return present(s, copied, func(c Copied) {
			t := newTable("TABLE", ">ROWS")
			for _, table := range c.Tables {
				t.add(plain.of(table.Name), plain.of(count(table.Rows)))
			}
			s.out.table(t)
			s.out.line()
			s.out.line(
				green.of("The totals match: "),
				plain.f("%s, %s.", counted(c.Totals.Calls, "call"), c.Totals.Cost.Display()),
			)
			if len(args) > 0 {
				s.out.say("Set `database` in the configuration to that URL, and start finis again.")
			}
		})
	}))
}

// A progressBar draws only on a terminal.
type progressBar struct {
	*screen
	shown int64 // per cent
}

func (b *progressBar) set(done, all int64) {
	const width = 25
	if percent := 100 * done / all; b.terminal && percent != b.shown {
		b.shown = percent
		fmt.Fprintf(
			b.w,
			"\r[%-*s] %3d%% of %s",
			width,
			strings.Repeat("#", int(percent*width/100)),
			percent,
			counted(all, "row"),
		)
		_ = b.flush() // the copy goes on unseen
	}
}

func (b *progressBar) clear() {
	if b.shown >= 0 {
		fmt.Fprintf(b.w, "\r%60s\r", "")
		_ = b.flush()
	}
}
