package ledger

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/money"
)

// victimEnv makes the test binary a process that makes calls on this database.
const victimEnv = "FINIS_TEST_LEDGER_VICTIM"

// serveUntilKilled prints each call's id when it is held, and again when it is settled.
func serveUntilKilled(source string) error {
	ctx := context.Background()
	db, err := sqldb.Open(ctx, source)
	if err != nil {
		return err
	}
	k, err := keys.NewStore(db).Get(ctx, "ci")
	if err != nil {
		return err
	}
	l, err := Open(ctx, db)
	if err != nil {
		return err
	}
	failed := make(chan error)
	for range 16 {
		go func() {
			for {
				c := newCall(l, k)
				if err := attempt(l, k, c, 3); err != nil {
					failed <- err
				}
				fmt.Println(c.ID)
				answer(c, end.EndTurn, 1)
				if err := settle(l, c); err != nil {
					failed <- err
				}
				fmt.Println(c.ID)
			}
		}()
	}
	return <-failed
}

func TestKilledUnderLoad(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, source string) {
		db := dbtest.Open(t, source)
		k := newKey(t, db, keys.Key{Name: "ci", Budget: new(money.Dollar)})
		self, err := os.Executable()
		must(t, err)
		seen := map[string]int{}
		for _, lines := range []int{100, 2*flushEvery - 400, 3000} { // the second dies near its first flush
			victim := exec.CommandContext(t.Context(), self)
			victim.Env, victim.Stderr = append(testenv.Env(t), victimEnv+"="+source), os.Stderr
			out, err := victim.StdoutPipe()
			must(t, err)
			must(t, victim.Start())
			for scanner := bufio.NewScanner(out); scanner.Scan(); seen[scanner.Text()]++ {
				if lines--; lines == 0 {
					must(t, victim.Process.Kill())
				}
			}
			if err := victim.Wait(); lines > 0 {
				t.Fatalf("the process ended by itself: %v", err)
			}
		}

		l := start(t, db, brisk(3))
		eventually(t, "recovery", func() bool { return budget(t, l, k).Held == 0 })
		calls := records(t, l, 0, math.MaxInt64)
		var cost money.USD
		for _, c := range calls {
			answered := seen[c.ID.String()] == 2
			if !c.Ending.Finished() && (answered || c.Ending.Reason != end.Shutdown || *c.Cost != 3) {
				t.Errorf("answered: %v, recorded: %+v", answered, c)
			}
			cost += *c.Cost
			delete(seen, c.ID.String())
		}
		if sum := total(t, l); len(seen) > 0 || sum.Cost != cost || sum.Calls != int64(len(calls)) {
			t.Errorf("%d calls are lost; %d records cost %d, and the totals are %+v", len(seen), len(calls), cost, sum)
		}
		wantMoney(t, l, k, cost, 0)
	})
}
