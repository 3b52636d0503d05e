package schedule

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/sqldb"
)

// validName takes megabytes, so it is not compiled at each command's start.
var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([\pL\pN][\pL\pM\pN._-]{0,63})?$`) })

// check fills in the defaults, and returns the first due time.
func (c *Settings) check(prompt string, now time.Time) (time.Time, error) {
	c.Cron, c.Zone = strings.Join(strings.Fields(c.Cron), " "), strings.TrimSpace(c.Zone)
	c.Overlap = Overlap(strings.ToLower(string(cmp.Or(c.Overlap, SkipOverlap))))
	c.Missed = Missed(strings.ToLower(string(cmp.Or(c.Missed, CatchUpOnce))))
	times, err := c.timetable(now)
	switch {
	case err != nil:
	case times.next(now).IsZero():
		err = fmt.Errorf("the cron line %.60q never comes due", c.Cron)
	case !validName().MatchString(c.Name) || strings.HasPrefix(strings.ToLower(c.Name), Prefix):
		err = fmt.Errorf(
			"a name has up to 64 letters, digits, dots, dashes and underscores, and does not begin with %s",
			Prefix,
		)
	case (c.Start == nil) == (c.To == ""):
		err = errors.New("give either an agent to start or one to prompt")
	case c.Start != nil && c.Start.Parent != "":
		err = errors.New("a scheduled agent has no parent")
	case c.Overlap != SkipOverlap && c.Overlap != AllowOverlap:
		err = fmt.Errorf("the overlap policy is skip or allow, not %.40q", c.Overlap)
	case c.Missed != CatchUpOnce && c.Missed != SkipMissed:
		err = fmt.Errorf("the policy for missed runs is once or skip, not %.40q", c.Missed)
	case strings.TrimSpace(prompt) == "" || len(prompt) > supervisor.MaxPrompt:
		err = fmt.Errorf("the prompt is empty, or over the limit of %d MiB", supervisor.MaxPrompt>>20)
	default:
		return times.next(now), nil
	}
	return time.Time{}, fmt.Errorf("%w: %w", supervisor.ErrInvalid, err)
}

// checkAgent refuses now what would otherwise fail at night.
func (s *Scheduler) checkAgent(ctx context.Context, c *Settings) (err error) {
	if c.Start != nil {
		return s.Agents.Check(ctx, c.Start)
	}
	c.To, err = s.Agents.Resolve(ctx, "", c.To)
	if err != nil {
		return err
	}
	a, err := s.Agents.Inspect(ctx, c.To)
	switch {
	case err != nil:
		return err
	case a.Host != s.Host:
		return fmt.Errorf("%w, %s", supervisor.ErrElsewhere, a.Host)
	case a.Archived:
		return fmt.Errorf("%w: %s is archived", supervisor.ErrRefused, a.ID)
	}
	return nil
}

// Create makes a schedule on this host.
func (s *Scheduler) Create(ctx context.Context, c Settings, prompt string) (Schedule, error) {
	now := s.now()
	first, err := c.check(prompt, now)
	if err == nil {
		err = s.checkAgent(ctx, &c)
	}
	if err != nil {
		return Schedule{}, err
	}
	id := Prefix + strings.ToLower(rand.Text()[:12])
	r := record{Schedule: Schedule{ID: id, Settings: c, Host: s.Host, NextAt: first, CreatedAt: now}}
	if err := s.prompts().WriteFile(id, []byte(prompt)); err != nil {
		return Schedule{}, err
	}
	if err := s.DB.Write(ctx, r.insert); err != nil {
		return Schedule{}, errors.Join(err, os.Remove(s.prompts().Path(id)))
	}
	s.poke()
	return r.Schedule, nil
}

// List returns the schedules of all hosts, the next to fire first.
func (s *Scheduler) List(ctx context.Context) ([]Schedule, error) {
	records, err := s.records(ctx, `ORDER BY next_at = 0, next_at, name`)
	all := make([]Schedule, len(records))
	for i := 0; i < len(all) && err == nil; i++ {
		all[i] = records[i].Schedule
		err = s.complete(ctx, all[i].LastRun)
	}
	return all, err
}

// Inspect returns a schedule with its prompt, its next times and its runs.
func (s *Scheduler) Inspect(ctx context.Context, ref string) (Inspection, error) {
	r, err := s.find(ctx, ref)
	if err != nil {
		return Inspection{}, err
	}
	times, err := r.timetable(r.CreatedAt)
	if err != nil {
		return Inspection{}, err
	}
	prompt, _ := os.ReadFile(s.prompts().Path(r.ID)) // another host's is out of reach
	in := Inspection{Schedule: r.Schedule, Prompt: string(prompt)}
	for at := r.NextAt; !at.IsZero() && len(in.Upcoming) < 3; at = times.next(at) {
		in.Upcoming = append(in.Upcoming, at)
	}
	in.Runs, err = s.runs(ctx, r.ID)
	for i := 0; i < len(in.Runs) && err == nil; i++ {
		in.LastRun = &in.Runs[i]
		err = s.complete(ctx, in.LastRun)
	}
	return in, err
}

// SetPaused pauses a schedule or resumes it. Times that pass in a pause are not
// made up for, and a run that has begun goes on.
func (s *Scheduler) SetPaused(ctx context.Context, ref string, paused bool) (Schedule, error) {
	defer s.poke()
	r, err := s.change(ctx, ref, func(r *record) error {
		if r.Paused == paused {
			return nil
		}
		r.Paused, r.NextAt = paused, (time.Time{})
		if !paused {
			times, err := r.timetable(r.CreatedAt)
			if err != nil {
				return err
			}
			r.NextAt = times.next(s.now())
		}
		return s.DB.Write(ctx, r.update)
	})
	if err == nil {
		err = s.complete(ctx, r.LastRun)
	}
	return r.Schedule, err
}

// change calls write with a schedule as it is now, and again if it was overtaken.
func (s *Scheduler) change(ctx context.Context, ref string, write func(*record) error) (record, error) {
	for {
		r, err := s.find(ctx, ref)
		if err == nil {
			err = write(&r)
		}
		if !errors.Is(err, errStale) {
			return r, err
		}
	}
}

// Delete removes a schedule, its prompt and its list of runs. Its agents stay.
func (s *Scheduler) Delete(ctx context.Context, ref string) (Schedule, error) {
	r, err := s.find(ctx, ref)
	if err != nil {
		return Schedule{}, err
	}
	err = s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		tx.Queue(`DELETE FROM schedules WHERE id = ?`, r.ID)
		tx.Queue(`DELETE FROM schedule_runs WHERE schedule = ?`, r.ID)
		if r.Host != s.Host {
			tx.Queue(`INSERT INTO schedule_runs (schedule, number, started, record) VALUES (?, ?, 0, ?)
				ON CONFLICT (schedule, number) DO NOTHING`, r.ID, tombstone, []byte("{}"))
		}
		return nil
	})
	if err != nil {
		return Schedule{}, err
	}
	if err := os.Remove(s.prompts().Path(r.ID)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Schedule{}, err
	}
	r.NextAt, r.LastRun = time.Time{}, nil
	return r.Schedule, nil
}

// tombstone is the number of a run that stands for a schedule which another host deleted. Its own host must
// be told: that a prompt has no schedule proves nothing, since the home may have been given the wrong database.
const tombstone int64 = 0

// removeDeletedPrompts finishes the deletions that were made while this host was down.
func (s *Scheduler) removeDeletedPrompts(ctx context.Context) error {
	var deleted []string
	err := s.DB.Query(ctx, `SELECT schedule FROM schedule_runs WHERE number = ?`, tombstone).
		Each(func(r sqldb.Row) error {
			deleted = append(deleted, "")
			return r.Scan(&deleted[len(deleted)-1])
		})
	for i := 0; i < len(deleted) && err == nil; i++ {
		if os.Remove(s.prompts().Path(deleted[i])) == nil { // otherwise it is another host's
			_, err = s.DB.Exec(ctx, `DELETE FROM schedule_runs WHERE schedule = ?`, deleted[i])
		}
	}
	return err
}
