package keys

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

// An Action is what a [Change] did.
type Action string

// The actions.
const (
	Created Action = "created"
	Changed Action = "changed"
	Rotated Action = "rotated"
	Revoked Action = "revoked"
	Deleted Action = "deleted"
)

// A Change is an entry in the log of who changed which key, team or token. It holds no secret.
type Change struct {
	Seq    int64     `json:"seq"`
	At     time.Time `json:"at"`
	By     string    `json:"by"`
	Action Action    `json:"action"`
	Kind   Kind      `json:"kind"`
	Name   string    `json:"name"`
	// Detail lists the settings that changed, for people to read.
	Detail string `json:"detail,omitzero"`
}

// Log adds c to the log when tx commits. Those who may read any of the teams
// may read c. With none, only those who read everything may.
func Log(tx *sqldb.Tx, c Change, teams TeamPath) {
	if c.At.IsZero() {
		c.At = time.Now()
	}
	tx.Durable() // a key that was revoked must not come back after a power cut
	const insert = `INSERT INTO changes (changed_at, actor, action, kind, name, detail, team_path)
		VALUES (?, ?, ?, ?, ?, ?, ?)`
	tx.Queue(insert, toMillis(c.At), sqldb.Text(c.By), string(c.Action), string(c.Kind), sqldb.Text(c.Name),
		sqldb.Text(c.Detail), string(teams))
}

// Changes returns up to limit entries of the log, newest first: those within a
// team, or all if team is zero. For the next page, pass the last one's Seq as
// before, which is zero for the first.
func (s *Store) Changes(ctx context.Context, team, before int64, limit int) ([]Change, error) {
	const query = `SELECT seq, changed_at, actor, action, kind, name, detail FROM changes
		WHERE seq < ? AND team_path LIKE ? ORDER BY seq DESC LIMIT ?`
	pattern := "%"
	if team != 0 {
		pattern = "%" + TeamMark(team) + "%"
	}
	list := []Change{}
	err := s.db.Query(ctx, query, cmp.Or(before, math.MaxInt64), pattern, limit).Each(func(row sqldb.Row) error {
		var c Change
		var at int64
		err := row.Scan(&c.Seq, &at, &c.By, &c.Action, &c.Kind, &c.Name, &c.Detail)
		c.At = fromMillis(at)
		list = append(list, c)
		return err
	})
	return list, err
}

// TeamBudgetChanged reports whether a team above a has had its budget changed or removed since then.
func (s *Store) TeamBudgetChanged(ctx context.Context, a *Account, since time.Time) (bool, error) {
	const query = `SELECT name FROM changes WHERE changed_at >= ? AND kind = ? AND detail LIKE '%budget from %'`
	var changed []string
	err := s.db.Query(ctx, query, toMillis(since), string(KindTeam)).Each(func(row sqldb.Row) error {
		var name string
		err := row.Scan(&name)
		changed = append(changed, name)
		return err
	})
	for team := a.Team(); team != nil; team = team.Team() {
		if slices.Contains(changed, team.Name) {
			return true, err
		}
	}
	return false, err
}

// describeEdit lists the settings in which two accounts differ, as in "rpm from 60 to none".
func describeEdit(before, after *Account) string {
	var parts []string
	was := before.settings()
	for i, now := range after.settings() {
		switch {
		case now == was[i]:
		case before.ID == 0: // it is new
			parts = append(parts, now.name+" "+now.value)
		default:
			from, to := cmp.Or(was[i].value, "none"), cmp.Or(now.value, "none")
			parts = append(parts, fmt.Sprintf("%s from %s to %s", now.name, from, to))
		}
	}
	return strings.Join(parts, "; ")
}

// A setting's value is empty if it is not set.
type setting struct{ name, value string }

func (a *Account) settings() []setting {
	count := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	var team, budget, expires string
	if above := a.Team(); above != nil {
		team = above.Name
	}
	if a.Budget != nil {
		budget = "$" + a.Budget.String()
	}
	if !a.ExpiresAt.IsZero() {
		expires = a.ExpiresAt.Format(time.RFC3339)
	}
	return []setting{
		{"team", team}, {"budget", budget}, {"period", string(a.Period)}, {"models", strings.Join(a.Models, ",")},
		{"rpm", count(a.RPM)}, {"tpm", count(a.TPM)}, {"concurrent", count(a.Concurrent)}, {"expires", expires},
	}
}
