package faults

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/llm"
)

// judge says why c cannot be the record of s. It does its own arithmetic, and
// knows only what finis promises.
func judge(s *story, c *ledger.Call) error {
	if c.Key != s.key {
		return errors.New("it is another key's")
	}
	if err := judgeEnding(s, c); err != nil {
		return err
	}
	return judgeCost(s, c)
}

func judgeEnding(s *story, c *ledger.Call) error {
	got := c.Ending.Reason
	provided := map[behaviour]end.Reason{whole: end.EndTurn, noUsage: end.EndTurn, ceiling: end.MaxTokens}
	isAnswer := got == end.EndTurn || got == end.MaxTokens
	switch {
	case s.reason != "" && (s.reason != got || s.accounting != (c.Ending.Code == end.InternalAccounting)) && !s.diedInOutage():
		return errors.New("its caller was told another ending")
	case s.reason != "" && s.answered != (s.reason == end.EndTurn || s.reason == end.MaxTokens):
		return errors.New("what its caller got does not fit what it was told")
	case isAnswer && !slices.ContainsFunc(s.servings, func(v serving) bool { return provided[v.behaviour] == got }):
		return errors.New("the provider never ended so")
	case got == end.User && s.manner < writesHalf:
		return errors.New("its caller never left")
	case s.reason == "" && s.manner < writesHalf && !s.killedWithin(5*time.Second):
		return errors.New("its caller was told nothing")
	}
	return nil
}

// killedWithin reports whether the replica was killed during s, or so soon after.
func (s *story) killedWithin(d time.Duration) bool {
	return slices.ContainsFunc(s.replica.losses, func(at time.Time) bool { return at.After(s.from.Add(-d)) && at.Before(s.until.Add(d)) })
}

// diedInOutage is for a call whose record was waiting in memory when its replica was killed.
func (s *story) diedInOutage() bool { return s.accounting && s.killedWithin(10*time.Second) }

func judgeCost(s *story, c *ledger.Call) error {
	unpaid := slices.DeleteFunc(slices.Clone(s.servings), func(v serving) bool { return !v.worked() })
	var sum int64
	estimates := 0
	for _, a := range c.Attempts {
		cost := int64(*a.Cost)
		sum += cost
		switch v := (serving{input: a.Usage.Input, output: a.Usage.Output}); {
		case cost == 0:
		case a.Ending.Reason != end.Shutdown && cost != v.cost():
			return errors.New("an attempt's cost is not its usage at the price")
		case a.Usage.Source == llm.Reported:
			i := slices.IndexFunc(unpaid, func(u serving) bool { return u.input == v.input && u.output == v.output })
			if i < 0 {
				return errors.New("it is charged for usage that was not served, or twice")
			}
			unpaid = slices.Delete(unpaid, i, i+1)
		case !s.mayEstimate(a):
			return errors.New("it has an estimate with no cause")
		case a.Ending.Reason == end.Shutdown && v.output > s.ceiling:
			return errors.New("it is charged for more than was held")
		default:
			estimates++
		}
	}
	switch {
	case len(s.servings) > len(c.Attempts):
		return errors.New("the provider saw more requests than it has attempts")
	case len(unpaid) > estimates:
		return errors.New("it was served and not charged")
	case sum != int64(*c.Cost):
		return fmt.Errorf("its attempts cost %d", sum)
	}
	return nil
}

// mayEstimate reports whether the provider's own figures can have been missed.
func (s *story) mayEstimate(a ledger.Attempt) bool {
	interrupted := []end.Reason{end.User, end.Shutdown, end.Timeout, end.Disconnected}
	return a.Usage.Source == llm.Estimated && (slices.Contains(interrupted, a.Ending.Reason) ||
		slices.ContainsFunc(s.servings, func(v serving) bool { return v.worked() && v.behaviour >= noUsage }))
}

// unmatched pairs as many as it can of n things with m others, and returns the things left over.
func unmatched(n, m int, fit func(i, j int) bool) (left []int) {
	partner, seen := slices.Repeat([]int{-1}, m), make([]bool, m)
	var place func(i int) bool
	place = func(i int) bool {
		for j := range m {
			if !seen[j] && fit(i, j) {
				if seen[j] = true; partner[j] < 0 || place(partner[j]) {
					partner[j] = i
					return true
				}
			}
		}
		return false
	}
	for i := range n {
		if clear(seen); !place(i) {
			left = append(left, i)
		}
	}
	return left
}
