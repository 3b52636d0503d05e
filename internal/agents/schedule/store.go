package schedule

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/sqldb"
)

// errStale refuses a write to a schedule that has changed since it was read.
var errStale = errors.New("the schedule changed meanwhile")

// A record is a row of schedules.
type record struct {
	Schedule
	// Started is the last run that had a turn.
	Started *Run `json:"started,omitzero"`
	version int64
}

func (r record) nextMS() int64 {
	if r.NextAt.IsZero() {
		return 0
	}
	return r.NextAt.UnixMilli()
}

// encode forgives a folder whose name is not UTF-8.
func encode(v any) ([]byte, error) { return json.Marshal(v, jsontext.AllowInvalidUTF8(true)) }

func (r record) insert(tx *sqldb.Tx) error {
	var have int
	if err := tx.Query(`SELECT COUNT(*) FROM schedules WHERE host = ?`, r.Host).Scan(&have); err != nil {
		return err
	}
	if have >= MaxSchedules {
		return fmt.Errorf("%w: there are %d schedules already", supervisor.ErrRefused, MaxSchedules)
	}
	data, err := encode(r)
	if err != nil {
		return err
	}
	n, err := tx.Exec(`INSERT INTO schedules (id, name, host, next_at, version, record) VALUES (?, ?, ?, ?, 0, ?)
		ON CONFLICT DO NOTHING`, r.ID, strings.ToLower(r.Label()), r.Host, r.nextMS(), data)
	if err == nil && n == 0 {
		return fmt.Errorf("%w: a schedule is called %s already", supervisor.ErrRefused, r.Name)
	}
	return err
}

func (r record) update(tx *sqldb.Tx) error {
	data, err := encode(r)
	if err != nil {
		return err
	}
	n, err := tx.Exec(
		`UPDATE schedules SET next_at = ?, record = ?, version = version + 1 WHERE id = ? AND version = ?`,
		r.nextMS(),
		data,
		r.ID,
		r.version,
	)
	if err == nil && n == 0 {
		return errStale
	}
	return err
}

// book stores r with run as its last. Only one caller can, of all that read r.
func (r record) book(tx *sqldb.Tx, run Run) error {
	var started int64
	r.LastRun = &run
	if run.Turn != "" {
		r.Started, started = &run, 1
	}
	if err := r.update(tx); err != nil {
		return err
	}
	data, err := encode(run)
	tx.Queue(
		`INSERT INTO schedule_runs (schedule, number, started, record) VALUES (?, ?, ?, ?)`,
		r.ID,
		run.Number,
		started,
		data,
	)
	tx.Queue(
		`DELETE FROM schedule_runs WHERE schedule = ?1 AND started = ?2 AND number <= (SELECT number FROM schedule_runs
		WHERE schedule = ?1 AND started = ?2 ORDER BY number DESC LIMIT 1 OFFSET ?3)`,
		r.ID,
		started,
		int64(KeptRuns),
	)
	return err
}

func (s *Scheduler) records(ctx context.Context, where string, args ...any) (all []record, err error) {
	err = s.DB.Query(ctx, `SELECT host, version, record FROM schedules `+where, args...).
		Each(func(row sqldb.Row) error {
			var r record
			var host string
			var data []byte
			if err := row.Scan(&host, &r.version, &data); err != nil {
				return err
			}
			err := json.Unmarshal(data, &r)
			r.Host = host
			all = append(all, r)
			return err
		})
	return all, err
}

// find returns the schedule of that name, or else the one whose id begins so.
func (s *Scheduler) find(ctx context.Context, ref string) (record, error) {
	word := sqldb.Text(strings.ToLower(strings.TrimSpace(ref)))
	if word == "" {
		return record{}, fmt.Errorf("%w: no schedule was named", supervisor.ErrInvalid)
	}
	all, err := s.records(ctx, `WHERE name = ?1 OR id = ?1`, word)
	if err == nil && len(all) == 0 {
		id := Prefix + strings.TrimPrefix(word, Prefix)
		all, err = s.records(ctx, `WHERE substr(id, 1, length(?1)) = ?1 LIMIT 2`, id)
	}
	switch {
	case err != nil:
		return record{}, err
	case len(all) == 0:
		return record{}, fmt.Errorf("schedule %.40q: %w", ref, supervisor.ErrNotFound)
	case len(all) > 1:
		return record{}, fmt.Errorf("%w: more than one schedule begins with %.40q", supervisor.ErrInvalid, ref)
	}
	return all[0], nil
}

func (s *Scheduler) runs(ctx context.Context, id string) (all []Run, err error) {
	err = s.DB.Query(ctx, `SELECT record FROM schedule_runs WHERE schedule = ? ORDER BY number`, id).
		Each(func(row sqldb.Row) error {
			var data []byte
			if err := row.Scan(&data); err != nil {
				return err
			}
			all = append(all, Run{})
			return json.Unmarshal(data, &all[len(all)-1])
		})
	return all, err
}
