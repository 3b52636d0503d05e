package opencode

import (
	"context"
	"errors"
	"net/http"
	"slices"
)

// v1 makes the requests of OpenCode 1.
type v1 struct{ *conversation }

type v1Session struct {
	ID         string     `json:"id,omitzero"`
	Title      string     `json:"title,omitzero"`
	Agent      string     `json:"agent,omitzero"`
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

// A v1Prompt is a user's message. With NoReply it joins the loop that is running, and starts none.
type v1Prompt struct {
	Model   v1Model        `json:"model,omitzero"`
	Agent   string         `json:"agent,omitzero"`
	NoReply bool           `json:"noReply,omitzero"`
	Parts   []v1PromptPart `json:"parts"`
}

type v1PromptPart struct {
	Type      string `json:"type"`
	Text      string `json:"text,omitzero"`
	MediaType string `json:"mime,omitzero"`
	URL       string `json:"url,omitzero"`
}

func (v v1) path(rest ...string) string { return route("session", v.id) + route(rest...) }

func (v1) events() string { return "/event" }

func (v v1) reader(r run) reader { return newV1Reader(v.id, r) }

func (v v1) open(ctx context.Context) error {
	if v.id != "" {
		return v.get(ctx, v.path(), nil)
	}
	// These tools would change the session's agent, and with that what it may do.
	s := v1Session{Title: title, Permission: []v1Rule{{"plan_enter", "*", deny}, {"plan_exit", "*", deny}}}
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
func (v v1) prompt(ctx context.Context, r run) (err error) {
	if r.compact {
		err = v.compact(ctx)
	} else {
		err = v.post(ctx, v.path("message"), v.message(r))
	}
	_, refused := errors.AsType[*refusal](err)
	if err != nil && !refused {
		return err
	}
	return v.call(ctx, http.MethodPatch, v.path(), v1Session{Metadata: v1Metadata{r.id, refused}}, nil)
}

func (v v1) message(r run) v1Prompt {
	m := v1Prompt{Model: v1Model(v.model), Agent: r.agent, Parts: []v1PromptPart{{Type: "text", Text: r.text}}}
	for _, image := range r.images {
		m.Parts = append(m.Parts, v1PromptPart{Type: "file", MediaType: image.MediaType, URL: image.DataURL()})
	}
	return m
}

func (v v1) steer(ctx context.Context, text string) error {
	current, _, err := v.describe(ctx, v.id) // a message that names none would change to the default
	if err != nil {
		return err
	}
	m := v.message(run{text: text, agent: current})
	m.NoReply = true
	return v.post(ctx, v.path("message"), m)
}

func (v v1) compact(ctx context.Context) error {
	s := v1Session{Model: v.model}
	if v.model == (model{}) {
		if err := v.get(ctx, v.path(), &s); err != nil {
			return err
		}
	}
	return v.post(ctx, v.path("summarize"), v1Model(s.Model))
}

func (v v1) interrupt(ctx context.Context) error { return v.post(ctx, v.path("abort"), nil) }

func (v v1) describe(ctx context.Context, session string) (current string, all []described, err error) {
	var s v1Session
	var agents []struct {
		Name  string   `json:"name"`
		Rules []v1Rule `json:"permission"`
	}
	err = errors.Join(v.get(ctx, route("session", session), &s), v.get(ctx, "/agent", &agents))
	for _, a := range agents {
		d := described{ID: a.Name}
		for _, r := range a.Rules {
			d.Rules = append(d.Rules, rule{r.Permission, r.Pattern, r.Action})
		}
		all = append(all, d)
	}
	return s.Agent, all, err
}

func (v v1) reply(ctx context.Context, r request, a answer) error {
	return v.post(ctx, route("permission", r.id, "reply"), struct {
		Reply   string `json:"reply"`
		Message string `json:"message,omitzero"`
	}{a.word, a.message})
}

func (v v1) answer(ctx context.Context, q question, answers []string) error {
	return v.post(ctx, route("question", q.ID, "reply"), struct {
		Answers [][]string `json:"answers"`
	}{slices.Collect(slices.Chunk(answers, 1))})
}

func (v v1) dismiss(ctx context.Context, q question) error {
	return v.post(ctx, route("question", q.ID, "reject"), nil)
}
