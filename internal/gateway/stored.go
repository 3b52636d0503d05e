package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/gateway/stored"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// findStoredModel gives a request to read or delete a stored response the model that made it. It answers
// alike for another key's response and for an unknown one, which may be anybody's at the provider.
func (c *call) findStoredModel() *wire.Failure {
	if method := c.in.endpoint.Op.Method; method != http.MethodGet && method != http.MethodDelete {
		return nil
	}
	o, err := c.opts.Stored.Find(c.ctx, c.in.facts.Previous.ID)
	switch {
	case errors.Is(err, stored.ErrNotFound), err == nil && o.KeyID != c.in.key.ID:
		return wire.Refuse(end.UnknownPath, "", noSuchResponse)
	case err != nil:
		return c.lookUpFailed(err)
	}
	c.in.facts.Model = o.Name
	return nil
}

const noSuchResponse = "this key has no stored response with that id"

func (c *call) lookUpFailed(err error) *wire.Failure {
	c.opts.Log.Error("cannot look up a stored response", "call", c.record.ID, "error", err)
	return ownFailure(end.Error, end.InternalAccounting, "")
}

// findPrevious looks up the stored response that a request goes on from, and
// returns the routes that can serve it: only the account that made it has it.
func (c *call) findPrevious(routes []*route.Route) ([]*route.Route, *wire.Failure) {
	previous := &c.in.facts.Previous
	if previous.ID == "" {
		return routes, nil
	}
	o, err := c.opts.Stored.Find(c.ctx, previous.ID)
	switch {
	case errors.Is(err, stored.ErrNotFound): // it was made without finis, so the provider decides
		return routes, nil
	case err != nil:
		return nil, c.lookUpFailed(err)
	case o.KeyID != c.in.key.ID:
		return nil, wire.Malformed("previous_response_id", noSuchResponse)
	}
	previous.Tokens = o.Tokens
	elsewhere := func(r *route.Route) bool { return r.Provider != o.Provider }
	if its := slices.DeleteFunc(slices.Clone(routes), elsewhere); len(its) > 0 {
		return its, nil
	}
	return routes, nil
}

// rememberStored records an answer that the provider may have stored, before the caller can name it.
func (c *call) rememberStored(a *attempt, usage llm.Usage) {
	sent := a.answerer.relayed()
	if !a.facts.MayBeStored || sent == nil || sent.reading.StoredID == "" {
		return
	}
	o := c.storedObject(a, sent.reading.StoredID)
	if usage.Source == llm.Reported {
		o.Tokens = usage.Total()
	}
	c.opts.Stored.Put(o, &c.storing)
}

func (c *call) storedObject(a *attempt, id string) stored.Object {
	return stored.Object{
		ID: id, KeyID: c.in.key.ID, Provider: a.route.Provider, Model: a.route.Model.Name, Name: c.record.Model,
	}
}

// payContainer returns for how long from the attempt's start earlier calls had
// paid for its container, and records what this one adds.
func (c *call) payContainer(a *attempt, o *wire.Outcome, took time.Duration) (paid time.Duration) {
	container := a.facts.Container
	id := container.ID
	if o.Extras != nil {
		id = cmp.Or(o.Extras.Container, id)
	}
	if container.Hourly == 0 || id == "" || o.Usage.Source == llm.Absent {
		return 0
	}
	c.gateway.containers.Lock()
	defer c.gateway.containers.Unlock()
	// If the record cannot be read, the container is charged as a new one.
	if known, err := c.opts.Stored.Find(context.WithoutCancel(c.ctx), id); err == nil {
		paid = max(known.PaidUntil.Sub(a.started), 0)
	}
	if due := container.Due(took, paid); due > 0 {
		record := c.storedObject(a, id)
		record.PaidUntil = a.started.Add(paid + due)
		c.opts.Stored.Put(record, &c.storing)
	}
	return paid
}

// keepCount prepares for a stream that breaks before the provider has said how
// large its hidden input was. Only Responses says that last, and can count it.
func keepCount(a *attempt) *count {
	sent := a.answerer.relayed()
	if sent == nil || a.target.Op != wire.Generate || !a.facts.HidesInput() {
		return nil
	}
	if sent.upstream.Dialect != llm.Responses || a.facts.Size > largeBody {
		return nil
	}
	return newCount(sent)
}

// countHiddenInput corrects an estimate of the input that could see only the request's own bytes.
func (c *call) countHiddenInput(a *attempt, usage *llm.Usage) {
	estimated := usage.Source == llm.Estimated && usage.Prompt() == a.facts.InputTokens()
	if !estimated || !a.facts.HidesInput() {
		return
	}
	if a.count != nil {
		if tokens := a.count.ask(context.WithoutCancel(c.ctx)); tokens > 0 {
			usage.Input = tokens
			return
		}
	}
	// A conversation of unknown size may fill the window. Having been stored, it is likely to be cached.
	if a.facts.Previous.ID != "" && a.facts.Previous.Tokens == 0 {
		usage.CacheRead = max(a.route.Model.ContextWindow-usage.Input, 0)
	}
}
