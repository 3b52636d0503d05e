package opencode

import (
	"strconv"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A reader turns the server's events during one turn into news. It does no I/O.
type reader interface {
	read(event []byte) news
}

// news is what one event means.
type news struct {
	events []agent.Event
	// running is set once the turn can be interrupted.
	running    bool
	permission *request
	question   *question
	// answered is the id of a permission or a question that is no longer open.
	answered string
}

func report(events ...agent.Event) news { return news{events: events} }

// toolMetadata is what a tool adds to its result. A command that fails is still a tool call that succeeds.
type toolMetadata struct {
	Exit int `json:"exit"`
}

// An option is one of a question's choices.
type option struct {
	Label string `json:"label"`
}

func item(text string, options []option) agent.QuestionItem {
	item := agent.QuestionItem{Text: text}
	for _, o := range options {
		item.Choices = append(item.Choices, o.Label)
	}
	return item
}

// steps tells new model calls from those that repeat a failed one.
type steps struct{ retrying bool }

func (s *steps) begin() []agent.Event {
	if s.retrying {
		s.retrying = false
		return nil
	}
	return []agent.Event{agent.Step{}}
}

// spent is the usage of one model call, in both versions.
type spent struct {
	Cost   float64 `json:"cost"`
	Tokens struct {
		Input     int64 `json:"input"`
		Output    int64 `json:"output"`
		Reasoning int64 `json:"reasoning"`
		Cache     struct {
			Read  int64 `json:"read"`
			Write int64 `json:"write"`
		} `json:"cache"`
	} `json:"tokens"`
}

// usage gives no event for zeros, which are how OpenCode says that it does not know.
func (s spent) usage(model string) []agent.Event {
	t := s.Tokens
	u := agent.Usage{Model: model, Tokens: llm.Usage{
		Input: t.Input, CacheRead: t.Cache.Read, CacheWrite: t.Cache.Write,
		Output: t.Output + t.Reasoning, Reasoning: t.Reasoning, Source: llm.Reported,
	}}
	if u.Tokens.Total() <= 0 {
		return nil
	}
	if cost, err := money.Parse(strconv.FormatFloat(s.Cost, 'f', 9, 64)); err == nil && cost > 0 {
		u.Cost = &cost
	}
	return []agent.Event{u}
}
