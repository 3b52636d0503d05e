package opencode

import (
	"context"
	"net/http"
	"net/url"

	"github.com/finis/finis/internal/agents/agent"
)

// v2 makes the requests of OpenCode 2.
type v2 struct{ *conversation }

type v2Session struct {
	Title    string `json:"title,omitzero"`
	Model    model  `json:"model,omitzero"`
	Location struct {
		Directory string `json:"directory"`
	} `json:"location,omitzero"`
	Permissions []rule `json:"permissions,omitzero"`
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

func (v v2) reader(t *agent.Turn) reader { return newV2Reader(v.id, t) }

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
	// That tool waits for an answer that finis cannot give.
	s.Title, s.Location.Directory, s.Permissions = title, v.dir, []rule{{"question", "*", deny}}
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
		return invalid("OpenCode's settings fix which providers it may use, so its calls cannot be held to the gateway: " +
			"remove enabled_providers and the provider.use policies from them, or leave out --gateway")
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

func (v v2) prompt(ctx context.Context, t *agent.Turn) error {
	if err := v.clearInbox(ctx); err != nil {
		return err
	}
	if t.Compact {
		return v.post(ctx, v.path("compact"), struct{}{})
	}
	return v.post(ctx, v.path("prompt"), struct {
		Text string `json:"text"`
	}{t.Prompt})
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

func (v v2) rules(ctx context.Context) (rules []rule, err error) {
	var agents struct {
		Data []struct {
			Rules []rule `json:"permissions"`
		} `json:"data"`
	}
	if err = v.get(ctx, v.here("agent"), &agents); len(agents.Data) > 0 { // the default is first
		rules = agents.Data[0].Rules
	}
	return rules, err
}

func (v v2) reply(ctx context.Context, r request, d agent.Decision) error {
	if d == agent.AllowAlways { // version 2 would save it for the whole project
		d = agent.Allow
	}
	return v.post(ctx, route("api", "session", r.session, "permission", r.id, "reply"), struct {
		Decision string `json:"decision"`
		Message  string `json:"message,omitzero"`
	}{answers[d].word, answers[d].message})
}

// dismiss gives a message, without which the turn would end.
func (v v2) dismiss(ctx context.Context, r request) error {
	return v.delete(ctx, route("api", "session", r.session, "form", r.id)+"?message=Nobody+can+answer+here.")
}
