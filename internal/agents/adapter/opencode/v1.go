package opencode

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/finis/finis/internal/agents/agent"
)

// v1 makes the requests of OpenCode 1.
type v1 struct{ *conversation }

type v1Session struct {
	ID         string     `json:"id,omitzero"`
	Title      string     `json:"title,omitzero"`
	Model      model      `json:"model,omitzero"`
	Permission []v1Rule   `json:"permission,omitzero"`
	Metadata   v1Metadata `json:"metadata,omitzero"`
}

type v1Rule struct {
	Permission string `json:"permission"`
	Pattern    string `json:"pattern"`
	Action     string `json:"action"`
}

// v1Metadata is what finis stores on the session when a turn is over.
type v1Metadata struct {
	Turn string `json:"finis_turn"`
	// Refused is set if OpenCode answered the prompt with an error.
	Refused bool `json:"finis_refused,omitzero"`
}

type v1Model struct {
	Provider string `json:"providerID"`
	ID       string `json:"modelID"`
}

type v1Text struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (v v1) path(rest ...string) string { return route("session", v.id) + route(rest...) }

func (v1) events() string { return "/event" }

func (v v1) reader(t *agent.Turn) reader { return newV1Reader(v.id, t) }

func (v v1) open(ctx context.Context) error {
	if v.id != "" {
		return v.get(ctx, v.path(), nil)
	}
	// These tools wait for an answer that finis cannot give.
	s := v1Session{Title: title, Permission: []v1Rule{{"question", "*", "deny"}, {"plan_enter", "*", "deny"}, {"plan_exit", "*", "deny"}}}
	err := v.call(ctx, http.MethodPost, "/session", s, &s)
	v.id = s.ID
	return err
}

// forget deletes messages one by one: a revert would restore files, and a fork
// would give new ids to the messages that stay.
func (v v1) forget(ctx context.Context, message string) error {
	type entry struct {
		Info struct {
			ID string `json:"id"`
		} `json:"info"`
	}
	var all []entry
	if err := v.get(ctx, v.path("message"), &all); err != nil {
		return err
	}
	first := slices.IndexFunc(all, func(e entry) bool { return e.Info.ID == message })
	if first < 0 {
		return errors.New("the turn to go back to is no longer in its conversation")
	}
	for _, e := range slices.Backward(all[first:]) {
		if err := v.delete(ctx, v.path("message", e.Info.ID)); err != nil {
			return err
		}
	}
	return nil
}

// prompt runs the turn, and then puts its end into the event stream by changing
// the session. The stream has no end of its own: it says "idle" once or twice,
// and before or after the last message.
func (v v1) prompt(ctx context.Context, t *agent.Turn) error {
	run := v.ask
	if t.Compact {
		run = v.compact
	}
	err := run(ctx, t)
	_, refused := errors.AsType[*refusal](err)
	if err != nil && !refused {
		return err
	}
	return v.call(ctx, http.MethodPatch, v.path(), v1Session{Metadata: v1Metadata{t.ID, refused}}, nil)
}

func (v v1) ask(ctx context.Context, t *agent.Turn) error {
	return v.post(ctx, v.path("message"), struct {
		Model v1Model  `json:"model,omitzero"`
		Parts []v1Text `json:"parts"`
	}{v1Model(v.model), []v1Text{{"text", t.Prompt}}})
}

func (v v1) compact(ctx context.Context, _ *agent.Turn) error {
	s := v1Session{Model: v.model}
	if v.model == (model{}) {
		if err := v.get(ctx, v.path(), &s); err != nil {
			return err
		}
	}
	return v.post(ctx, v.path("summarize"), v1Model(s.Model))
}

func (v v1) interrupt(ctx context.Context) error { return v.post(ctx, v.path("abort"), nil) }

func (v v1) rules(ctx context.Context) (rules []rule, err error) {
	var agents []struct {
		Rules []v1Rule `json:"permission"`
	}
	if err = v.get(ctx, "/agent", &agents); len(agents) > 0 { // the default is first
		for _, r := range agents[0].Rules {
			rules = append(rules, rule{r.Permission, r.Pattern, r.Action})
		}
	}
	return rules, err
}

func (v v1) reply(ctx context.Context, r request, d agent.Decision) error {
	return v.post(ctx, route("permission", r.id, "reply"), struct {
		Reply   string `json:"reply"`
		Message string `json:"message,omitzero"`
	}{answers[d].word, answers[d].message})
}

func (v v1) dismiss(ctx context.Context, r request) error {
	return v.post(ctx, route("question", r.id, "reject"), nil)
}
