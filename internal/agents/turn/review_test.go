package turn

import (
	"slices"
	"testing"

	"github.com/finis/finis/end"
)

func TestReview(t *testing.T) {
	passed, failed := &Check{Passed: true}, &Check{Exit: 1}
	stop := end.New(end.User, end.FromFinis)
	for name, c := range map[string]struct {
		repeats  int
		said     end.Reason
		findings Findings
		want     end.Reason
		code     end.Code
	}{
		"nothing to add":             {0, end.EndTurn, Findings{}, end.EndTurn, ""},
		"a check that passes":        {0, end.EndTurn, Findings{Check: passed}, end.EndTurn, ""},
		"a false claim":              {0, end.EndTurn, Findings{Check: failed}, end.FailedCheck, ""},
		"a stop in the check":        {0, end.EndTurn, Findings{Interrupted: &stop}, end.User, ""},
		"nine repeats":               {StuckRepeats - 1, end.EndTurn, Findings{}, end.EndTurn, ""},
		"ten repeats":                {StuckRepeats, end.EndTurn, Findings{}, end.Stuck, end.RepeatedCall},
		"repeats, and a green check": {StuckRepeats, end.EndTurn, Findings{Check: passed}, end.EndTurn, ""},
		"repeats, and a red check":   {StuckRepeats, end.EndTurn, Findings{Check: failed}, end.Stuck, end.RepeatedCall},
		"repeats up to its own cap":  {StuckRepeats, end.MaxTurns, Findings{}, end.Stuck, end.RepeatedCall},
		"repeats, and then a limit":  {StuckRepeats, end.UsageLimit, Findings{}, end.UsageLimit, ""},
		"lost output":                {0, end.EndTurn, Findings{Check: passed, OutputLost: true}, end.Error, end.OutputLost},
		"one idle round":             {0, end.EndTurn, Findings{Check: failed, Tally: Tally{Checks: 1}}, end.FailedCheck, ""},
		"two idle rounds": {
			0, end.EndTurn, Findings{Check: failed, Tally: Tally{Checks: 2, IdleRounds: 1}}, end.Stuck, end.NoProgress,
		},
		"a change after an idle round": {
			0, end.EndTurn, Findings{Check: failed, Tally: Tally{Checks: 2, IdleRounds: 1, Changed: true}}, end.FailedCheck, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := newPlay().repeat(c.repeats).feed(said(c.said)).Review(c.findings)
			won := slices.DeleteFunc(slices.Clone(v.Evidence), func(c Claim) bool { return !c.Won })
			if v.Ending.Reason != c.want || v.Ending.Code != c.code || v.Rule.Explain() == "" {
				t.Errorf("got %+v", v)
			}
			if len(won) != 1 || won[0].Ending != v.Ending {
				t.Errorf("these claims won: %+v", won)
			}
		})
	}
}
