package supervisor

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/base/sqldb"
)

// A store reads and writes the tables agents, turns and notices.
type store struct {
	db *sqldb.DB
	// write is db.Write, unless a test makes commits fail.
	write func(context.Context, func(*sqldb.Tx) error) error
}

func flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// encode forgives a folder whose name is not UTF-8.
func encode(v any) ([]byte, error) { return json.Marshal(v, jsontext.AllowInvalidUTF8(true)) }

func putAgent(tx *sqldb.Tx, a *agentRecord) error {
	record, err := encode(a)
	busy := a.Process != nil || a.State != Idle
	tx.Queue(`INSERT INTO agents (id, host, lineage, token_hash, busy, archived, attention, updated_at, record)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET token_hash = excluded.token_hash,
		busy = excluded.busy, archived = excluded.archived, attention = excluded.attention,
		updated_at = excluded.updated_at, record = excluded.record`,
		a.ID, a.Host, a.Lineage, a.TokenHash, flag(busy), flag(a.Archived),
		a.attention(), a.UpdatedAt.UnixMilli(), record)
	return err
}

// putTurn leaves ended_at to endTurn.
func putTurn(tx *sqldb.Tx, t *turnRecord, record []byte) {
	tx.Queue(`INSERT INTO turns (id, agent, place, ended_at, record) VALUES (?, ?, ?, 0, ?)
		ON CONFLICT (id) DO UPDATE SET place = excluded.place, record = excluded.record`,
		t.ID, t.Agent, t.Place, record)
}

// endTurn reports false if an earlier commit, whose outcome was lost, did it.
func endTurn(tx *sqldb.Tx, t *turnRecord) (bool, error) {
	n, err := tx.Exec(`UPDATE turns SET ended_at = ? WHERE id = ? AND ended_at = 0`, t.EndedAt.UnixMilli(), t.ID)
	return n == 1, err
}

// claim returns host's agents that were in use when it last ran, or have notices.
func (s store) claim(ctx context.Context, host string) ([]string, error) {
	if err := s.db.Adopt(ctx, host, "agents"); err != nil {
		return nil, err
	}
	return s.strings(ctx,
		`SELECT id FROM agents WHERE host = ? AND (busy = 1 OR id IN (SELECT parent FROM notices))`, host)
}

func (s store) strings(ctx context.Context, query string, args ...any) (all []string, err error) {
	err = s.db.Query(ctx, query, args...).Each(func(r sqldb.Row) error {
		all = append(all, "")
		return r.Scan(&all[len(all)-1])
	})
	return all, err
}

func (s store) agents(ctx context.Context, where string, args ...any) (all []*agentRecord, err error) {
	err = s.db.Query(ctx, `SELECT host, record FROM agents WHERE `+where, args...).Each(func(r sqldb.Row) error {
		var host string
		var record []byte
		if err := r.Scan(&host, &record); err != nil {
			return err
		}
		a := new(agentRecord)
		err := json.Unmarshal(record, a)
		a.Host = host
		all = append(all, a)
		return err
	})
	return all, err
}

func (s store) turns(ctx context.Context, where string, args ...any) (all []*turnRecord, err error) {
	err = s.db.Query(ctx, `SELECT record FROM turns WHERE `+where, args...).Each(func(r sqldb.Row) error {
		var record []byte
		if err := r.Scan(&record); err != nil {
			return err
		}
		t := new(turnRecord)
		err := json.Unmarshal(record, t)
		t.upgrade()
		all = append(all, t)
		return err
	})
	return all, err
}

func (s store) agent(ctx context.Context, id string) (*agentRecord, error) {
	all, err := s.agents(ctx, `id = ?`, sqldb.Text(id))
	return only(all, err, "agent", id)
}

func (s store) turn(ctx context.Context, id string) (*turnRecord, error) {
	all, err := s.turns(ctx, `id = ?`, sqldb.Text(id))
	return only(all, err, "turn", id)
}

func (s store) history(ctx context.Context, agent string) ([]*turnRecord, error) {
	return s.turns(ctx, `agent = ? ORDER BY place`, agent)
}

// awaitable returns one of an agent's turns, or with none given its last.
func (s store) awaitable(ctx context.Context, agent, turn string) (*turnRecord, error) {
	which, args := `agent = ? AND id = ?`, []any{agent, turn}
	if turn == "" {
		which, args = `agent = ? ORDER BY place DESC LIMIT 1`, args[:1]
	}
	found, err := s.turns(ctx, which, args...)
	return only(found, err, "turn of", agent)
}

func only[T any](all []T, err error, noun, id string) (zero T, _ error) {
	switch {
	case err != nil:
		return zero, err
	case len(all) == 0:
		return zero, fmt.Errorf("%s %.40q: %w", noun, id, ErrNotFound)
	case len(all) > 1:
		return zero, fmt.Errorf("%w: more than one %s begins with %.40q", ErrInvalid, noun, id)
	}
	return all[0], nil
}

// literal makes s match only itself in a LIKE with ESCAPE '!'.
func literal(s string) string {
	return strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(sqldb.Text(s))
}

// tree is the pattern for the lineages under an agent, or for all.
func tree(under string) string {
	if under == "" {
		return "%"
	}
	return "%/" + literal(under) + "/%"
}

func (s store) delete(ctx context.Context, id string) error {
	return s.write(ctx, func(tx *sqldb.Tx) error {
		tx.Queue(`DELETE FROM turns WHERE agent = ?`, id)
		tx.Queue(`DELETE FROM agents WHERE id = ?`, id)
		return nil
	})
}
