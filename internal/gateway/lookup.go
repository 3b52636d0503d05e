package gateway

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// serveLookup answers what is not a model call, and so leaves no record.
func (g *Gateway) serveLookup(w http.ResponseWriter, r *http.Request, to destination, key *keys.Key) {
	d := to.dialect
	path := strings.TrimPrefix(strings.TrimPrefix(to.path, "/v1beta"), "/v1")
	collection, name, _ := strings.Cut(strings.Trim(path, "/"), "/")
	var body []byte
	failure := refuseUnserved(to.path)
	read := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case failure != nil:
	case strings.EqualFold(r.Header.Get("Upgrade"), "websocket"): // Codex falls back at once on this status alone
		failure = wire.Refuse(end.UnknownPath, "", "finis takes no WebSocket: use POST")
		failure.Status = http.StatusUpgradeRequired
	case read && collection == "models" && name == "":
		body = d.AppendModels(nil, g.models(key))
	case read && collection == "models":
		body, failure = g.model(d, key, name)
	case read && collection == "key" && name == "":
		body, failure = g.describeKey(r, key)
	case read && collection == "calls" && name != "":
		body, failure = g.record(r, key, name)
	default:
		failure = wire.Refuse(end.UnknownPath, "", "POST to /v1/chat/completions, /v1/responses, /v1/messages, "+
			"/v1/embeddings or /v1beta/models/MODEL:generateContent")
	}
	if failure != nil {
		writeFailure(w, d, failure, false)
		return
	}
	writeJSON(w, http.StatusOK, body)
}

func (g *Gateway) models(key *keys.Key) (models []llm.Model) {
	for _, l := range g.routes.Load().Models() {
		if key.Allows(l.Name) && !route.IsPattern(l.Name) {
			m := l.Routes[0].Model
			m.Name = l.Name
			models = append(models, m)
		}
	}
	return models
}

func (g *Gateway) model(d wire.Dialect, key *keys.Key, name string) ([]byte, *wire.Failure) {
	table := g.routes.Load()
	if !isModelName(table, name) || !key.Allows(name) {
		return nil, unknownModel(table)
	}
	routes := table.Resolve(name, d.Name())
	if len(routes) == 0 {
		return nil, unknownModel(table)
	}
	m := routes[0].Model
	m.Name = name
	return d.AppendModel(nil, m), nil
}

// record answers alike for a call that is another key's and for one that does not exist.
func (g *Gateway) record(r *http.Request, key *keys.Key, id string) ([]byte, *wire.Failure) {
	missing := wire.Refuse(end.UnknownPath, "", "this key has no call with that id")
	if _, err := ledger.ParseID(id); err != nil {
		return nil, missing
	}
	c, err := g.opts.Records.Call(r.Context(), id)
	if errors.Is(err, usage.ErrNotFound) || err == nil && c.KeyID != key.ID {
		return nil, missing
	}
	body, marshalErr := json.Marshal(c)
	if err := cmp.Or(err, marshalErr); err != nil {
		g.opts.Log.Error("cannot read a record", "error", err)
		return nil, ownFailure(end.Error, end.InternalAccounting, "")
	}
	return body, nil
}
