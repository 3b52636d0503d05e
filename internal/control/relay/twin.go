package relay

import (
	"context"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

// Running reports whether a daemon goes by this host name now. One that was
// killed a moment ago looks the same at first, so it waits up to three beats for a sign of life.
func Running(ctx context.Context, db *sqldb.DB, name string) (bool, error) {
	const silence = 3 * beatEvery * poll
	for first := int64(-1); ; {
		var seenAt, serverNow int64
		err := db.Query(ctx, "SELECT COALESCE(MAX(seen_at), 0), "+now+" FROM hosts WHERE name = ?", sqldb.Text(name)).
			Scan(&seenAt, &serverNow)
		switch {
		case err != nil:
			return false, err
		case first < 0:
			first = seenAt
		case seenAt > first:
			return true, nil
		}
		// A clock may be set back.
		if age := time.Duration(serverNow-seenAt) * time.Millisecond; age > silence || age < -silence {
			return false, nil
		}
		time.Sleep(poll / 2)
	}
}
