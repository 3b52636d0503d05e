package gateway

import (
	"net/http"
	"slices"
	"strings"

	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// prepare is preflight: it returns an attempt that is ready to send, or says
// why the route cannot serve the call.
func (c *call) prepare(r *route.Route, choice *route.Choice) (*attempt, *wire.Failure) {
	a := &attempt{call: c, route: r}
	a.target = wire.Target{Provider: r.Provider, Model: &r.Model, Op: c.endpoint.Op, Stream: c.facts.Stream, Choices: c.facts.Choices}
	x := &a.exchange
	x.Upstream, x.Target, x.InputTokens, x.Sink = r.Upstream, &a.target, c.facts.InputTokens(), a

	// OpenAI's two dialects have one form of embeddings.
	same := r.Upstream.Dialect == c.dialect.Name() || a.target.Op == wire.Embed && openAI(r.Upstream.Dialect) && openAI(c.dialect.Name())
	budgeted := c.key.Budgeted() && a.target.Op != wire.Count
	// A budget rests on the route's ceiling, so the provider must hear of one that is not its own.
	demand := r.Upstream.Wire.Limits().NeedsCeiling || budgeted && r.OwnCeiling
	if c.facts.ZeroCeiling && !same {
		return nil, wire.Unsupported(c.facts.CeilingParam, "this route cannot be asked for no output")
	}
	if failure := c.facts.Preflight(&a.target, demand && !c.facts.ZeroCeiling); failure != nil {
		return nil, failure
	}
	var err error
	switch {
	case same:
		err = a.passThrough(choice.Owners(r))
	case a.target.Op == wire.Generate:
		err = a.translate()
	case a.target.Op == wire.Count:
		a.counted = true
		a.target.Notes.Add(llm.Emulated, "count_tokens")
	default:
		err = wire.Unsupported("model", "embeddings are not translated: call this route in its own dialect")
	}
	facts := c.facts
	if a.writer != nil { // translation has dropped or refused the tier, and all else that is unseen
		facts.Unseen = facts.Unseen && linksMedia(c.parsed.Request.Messages)
		facts.Tier, facts.Container = "", wire.Container{}
	}
	a.terms = facts.Terms()
	if a.bound = facts.Bound(&a.target); err == nil && budgeted {
		err = a.checkPriced()
	}
	if err != nil {
		a.release()
		return nil, asFailure(err)
	}
	return a, nil
}

func linksMedia(messages []llm.Message) bool {
	var linked func(llm.Part) bool
	linked = func(p llm.Part) bool {
		return p.Media != nil && p.Media.URL != "" || p.Result != nil && slices.ContainsFunc(p.Result.Parts, linked)
	}
	return slices.ContainsFunc(messages, func(m llm.Message) bool { return slices.ContainsFunc(m.Parts, linked) })
}

func openAI(d llm.Dialect) bool { return d == llm.Chat || d == llm.Responses }

func (a *attempt) passThrough(owners *route.Owners) (err error) {
	c, x := a.call, &a.exchange
	a.target.Verb = c.endpoint.Verb
	if param := c.facts.OtherModels; param != "" && a.target.Op == wire.Generate && (c.key.Budgeted() || len(c.key.Models) > 0) {
		return wire.Unsupported(param, "fallbacks, the advisor tool and image generation run other models, which a key with a budget or a list of models may not")
	}
	if !x.Upstream.Serves(&a.target) {
		return wire.Unsupported("model", "the route's dialect lacks this operation")
	}
	if owners != nil {
		a.target.Foreign, x.Reading.Listener = owners.Foreign, claims{owners}
	}
	x.Forwarded = http.Header{}
	c.dialect.Forward(x.Forwarded, c.req.Header)
	x.Body, err = c.inbound.Splice(&a.target)
	return err
}

// parse decodes the request, once for all its attempts.
func (c *call) parse() error {
	if c.parsed != nil {
		return nil
	}
	parsed, err := c.inbound.Parse()
	if err == nil {
		translate.Unseal(&parsed.Request)
		c.parsed = parsed
	}
	return err
}

func (a *attempt) translate() (err error) {
	c, x := a.call, &a.exchange
	if err = c.parse(); err != nil {
		return err
	}
	for _, n := range c.parsed.Notes {
		a.target.Notes.Add(n.Code, n.Param)
	}
	a.body = bufpool.Get(int(c.facts.Size + c.facts.Size/8))
	if a.body.B, a.back, err = translate.Request(a.body.B, &c.parsed.Request, x.Upstream.Wire, &a.target); err != nil {
		return err
	}
	x.Body = [][]byte{a.body.B}
	a.listen()
	return nil
}

// listen has the answer written in the caller's dialect as it is read.
func (a *attempt) listen() {
	c, x := a.call, &a.exchange
	head := wire.Head{ID: strings.TrimPrefix(c.record.ID.String(), ledger.IDPrefix), Model: c.record.Model, Created: c.record.StartedAt.Unix()}
	a.writer = &translate.Writer{
		Encoder: translate.NewEncoder(c.parsed.Replier, head, c.facts.Stream), Carrier: c.dialect.Carrier(),
		Origin: wire.Seal{Provider: a.target.Provider, Dialect: x.Upstream.Dialect}, Out: c.out.buffer, Usage: a.usageSoFar,
	}
	a.back.To, x.Reading.Listener = a.writer, a.back
}

// claims is the listener that remembers whose signatures pass through.
type claims struct{ *route.Owners }

func (claims) Text([]byte)         {}
func (claims) Reasoning([]byte)    {}
func (claims) Other(string)        {}
func (c claims) State(data []byte) { c.Claim(data) }

func (c claims) Call(call *wire.Call) {
	if call.State != "" {
		c.Claim([]byte(call.State))
	}
}
