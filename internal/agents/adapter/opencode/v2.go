package opencode

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/finis/finis/internal/agents/agent"
)

// v2 makes the requests of OpenCode 2.
type v2 struct{ *conversation }

type v2Session struct {
	Title    string `json:"title,omitzero"`
	Agent    string `json:"agent,omitzero"`
	Model    model  `json:"model,omitzero"`
	Location struct {
		Directory string `json:"directory"`
	} `json:"location,omitzero"`
}

type v2Prompt struct {
	Text     string   `json:"text"`
	Files    []v2File `json:"files,omitzero"`
	Delivery string   `json:"delivery,omitzero"`
}

type v2File struct {
	URI string `json:"uri"`
}

// A v2Input is an entry of the inbox, where prompts wait to be read.
type v2Input struct {
	ID   string `json:"id"`
	Type string `json:"type"`
}

// ours tells what finis sends from what OpenCode tells itself.
func (i v2Input) ours() bool { return i.Type == "user" || i.Type == "compaction" }

func (v v2) path(rest ...string) string { return route("api", "session", v.id) + route(rest...) }

// here is the path of a list that depends on the folder.
func (v v2) here(list string) string {
	return route("api", list) + "?" + url.Values{"location[directory]": {v.dir}}.Encode()
}

func (v2) events() string { return "/api/event" }

func (v v2) reader(r run) reader { return newV2Reader(v.id, r) }

func (v v2) open(ctx context.Context) error {
	if v.model.Provider == gatewayID {
		if err := v.checkProviders(ctx); err != nil {
			return err
		}
	}
	s := v2Session{Model: v.model}
	switch {
	case v.id != "" && v.model == model{}:
		return v.get(ctx, v.path(), nil)
	case v.id != "":
		return v.post(ctx, v.path("model"), s)
	}
	s.Title = title
	s.Location.Directory = v.dir
	var created struct {
		Data struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	err := v.call(ctx, http.MethodPost, "/api/session", s, &created)
	v.id = created.Data.ID
	return err
}

// checkProviders makes sure that calls can reach the gateway and nothing else.
// In version 2 the user's rules on providers outrank finis's.
func (v v2) checkProviders(ctx context.Context) error {
	var providers struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	if err := v.get(ctx, v.here("provider"), &providers); err != nil {
		return err
	}
	if len(providers.Data) != 1 || providers.Data[0].ID != gatewayID {
		return agent.Invalid(
			"OpenCode's settings fix which providers it may use, so its calls cannot be held to the gateway: " +
				"remove enabled_providers and the provider.use policies from them, or leave out --gateway",
		)
	}
	return nil
}

func (v v2) forget(ctx context.Context, message string) error {
	err := v.post(ctx, v.path("revert", "stage"), struct {
		Message string `json:"messageID"`
		Files   bool   `json:"files"`
	}{Message: message})
	if err != nil {
		return err
	}
	return v.post(ctx, v.path("revert", "commit"), nil)
}

func (v v2) prompt(ctx context.Context, r run) error {
	if err := v.clearInbox(ctx); err != nil {
		return err
	}
	if r.compact {
		return v.post(ctx, v.path("compact"), struct{}{})
	}
	if r.agent != "" {
		if err := v.post(ctx, v.path("agent"), v2Session{Agent: r.agent}); err != nil {
			return err
		}
	}
	prompt := v2Prompt{Text: r.text}
	for _, image := range r.images {
		prompt.Files = append(prompt.Files, v2File{image.DataURL()})
	}
	return v.post(ctx, v.path("prompt"), prompt)
}

func (v v2) steer(ctx context.Context, text string) error {
	return v.post(ctx, v.path("prompt"), v2Prompt{Text: text, Delivery: "steer"})
}

// clearInbox withdraws the prompts of turns that ended before they were read,
// or OpenCode would carry them out along with the next one.
func (v v2) clearInbox(ctx context.Context) error {
	var inbox struct {
		Data []v2Input `json:"data"`
	}
	err := v.get(ctx, v.path("inbox"), &inbox)
	for _, input := range inbox.Data {
		if err == nil && input.ours() {
			err = v.delete(ctx, v.path("inbox", input.ID))
		}
	}
	return err
}

func (v v2) interrupt(ctx context.Context) error { return v.post(ctx, v.path("interrupt"), nil) }

func (v v2) describe(ctx context.Context, session string) (current string, all []described, err error) {
	var s struct {
		Data v2Session `json:"data"`
	}
	var agents struct {
		Data []described `json:"data"`
	}
	err = errors.Join(v.get(ctx, route("api", "session", session), &s), v.get(ctx, v.here("agent"), &agents))
	return s.Data.Agent, agents.Data, err
}

func (v v2) reply(ctx context.Context, r request, a answer) error {
	return v.post(ctx, route("api", "session", r.session, "permission", r.id, "reply"), struct {
		Decision string `json:"decision"`
		Message  string `json:"message,omitzero"`
	}{a.word, a.message})
}

func (v v2) answer(ctx context.Context, q question, answers []string) error {
	values := map[string]any{} // each a string or a list of them
	for i, text := range answers {
		values[q.keys[i]] = text
		if q.lists[i] {
			values[q.keys[i]] = []string{text}
		}
	}
	return v.post(ctx, route("api", "session", q.session, "form", q.ID, "reply"), struct {
		Answer map[string]any `json:"answer"`
	}{values})
}

// dismiss gives a message, without which the turn would end.
func (v v2) dismiss(ctx context.Context, q question) error {
	return v.delete(ctx, route("api", "session", q.session, "form", q.ID)+"?message=Nobody+can+answer+here.")
}
