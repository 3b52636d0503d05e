package control

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

const (
	// submissionLife is how long a form is known to have been received.
	submissionLife = 7 * 24 * time.Hour
	// A second copy waits so long for the first to finish.
	submissionWait = 10 * time.Second
	submissionPoll = 50 * time.Millisecond
)

// Once runs do, unless a request with the same id has done so on any replica. Then
// it returns what do returned that time, which is stored and so must hold no content
// and no secret. A request that was refused did nothing, and may be sent again.
func (s *Service) Once(
	ctx context.Context, p Principal, id string, do func() (string, error),
) (result string, repeated bool, err error) {
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(p.actor()+"\n"+id)))
	for deadline := time.Now().Add(submissionWait); time.Now().Before(deadline); time.Sleep(submissionPoll) {
		claimed, err := s.claimSubmission(ctx, hash)
		if err != nil {
			return "", false, err
		}
		if claimed {
			result, err = do()
			s.closeSubmission(ctx, hash, result, err)
			return result, false, err
		}
		err = s.DB.Query(ctx, "SELECT result FROM submissions WHERE hash = ? AND done = 1", hash).Scan(&result)
		if !errors.Is(err, sql.ErrNoRows) {
			return result, true, err
		}
	}
	return "", true, Errorf(Conflict,
		"finis has received this already, and may have carried it out; look before you send it again")
}

func (s *Service) claimSubmission(ctx context.Context, hash string) (claimed bool, err error) {
	const insert = "INSERT INTO submissions VALUES (?, ?, 0, '') ON CONFLICT (hash) DO NOTHING"
	err = s.DB.Write(ctx, func(tx *sqldb.Tx) error {
		tx.Queue("DELETE FROM submissions WHERE received_at < ?", time.Now().Add(-submissionLife).UnixMilli())
		n, err := tx.Exec(insert, hash, time.Now().UnixMilli())
		claimed = n == 1
		return err
	})
	return claimed, err
}

// closeSubmission may fail. The row then stays open, and a second copy is refused, which is safe.
func (s *Service) closeSubmission(ctx context.Context, hash, result string, failure error) {
	if failure != nil {
		_, _ = s.DB.Exec(ctx, "DELETE FROM submissions WHERE hash = ?", hash)
		return
	}
	_, _ = s.DB.Exec(ctx, "UPDATE submissions SET done = 1, result = ? WHERE hash = ?", sqldb.Text(result), hash)
}
