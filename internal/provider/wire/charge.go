package wire

import (
	"cmp"
	"time"

	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// Extras are what makes an answer cost something else than its usage at the route's rates for text.
type Extras struct {
	// Stated is the provider's own figure for the whole call.
	Stated *money.USD
	// Media are the shares of the usage that are not text.
	Media []llm.Share
	// Region is where the model ran, if that may change the price.
	Region string
	// Container is the id of the sandbox that ran, if the answer names one.
	Container string
	// Waived is set if the provider does not bill the answer.
	Waived bool
	// Runs, if several models ran, divide the usage's tokens among them.
	Runs []Run
	// Units are what the answer says that it used beside tokens.
	Units Units
	// FileSearches and Images count what OpenAI's tools did.
	FileSearches, Images int64
	// Drawing is what those images took, and Drawn its share of image tokens.
	Drawing llm.Usage
	Drawn   llm.Share
}

// Share returns the share of a medium, to be filled in.
func (x *Extras) Share(m llm.Medium) *llm.Share {
	for i := range x.Media {
		if x.Media[i].Medium == m {
			return &x.Media[i]
		}
	}
	x.Media = append(x.Media, llm.Share{Medium: m})
	return &x.Media[len(x.Media)-1]
}

// A Run is one model's part in an answer.
type Run struct {
	// Model is empty if the provider does not name it.
	Model string
	Usage llm.Usage
}

// A Container is a provider's sandbox. It is billed by time, and no answer says for how long.
type Container struct {
	Hourly money.USD
	// Least is the shortest time that is charged.
	Least time.Duration
	// ID names the container, if the request goes on with one that exists.
	ID string
}

// Due returns the time to charge for a call that took so long, of which some was paid for by earlier calls.
func (c Container) Due(took, paid time.Duration) time.Duration {
	if paid >= took && paid > 0 {
		return 0
	}
	return max(took-max(paid, 0), c.Least)
}

func (c Container) cost(d time.Duration) money.USD {
	return c.Hourly.Scale(d.Milliseconds(), time.Hour.Milliseconds())
}

// drawnTokens stands for an image that was not counted: a large one of high quality.
const drawnTokens = 8000

// Terms are what a request adds to the price of its answer. See [Facts.Terms].
type Terms struct {
	// Took is how long the call ran.
	Took time.Duration
	// ContainerPaid is for how long from the call's start its container had been charged already.
	ContainerPaid time.Duration
	// Others is needed if the request names [Facts.OtherModels].
	Others interface {
		// PriceOf returns the price of any model at the same provider, or nil.
		PriceOf(model string) *llm.Price
	}

	tier      string
	container Container
	recorded  int64
	speaks    bool
	searches  bool
	work      *Work
}

func (t *Terms) ordinary() bool {
	return t.tier == "" && t.container.Hourly == 0 && !t.searches && t.work == nil
}

// Charge returns what the answer costs, or nil if that is unknown. Where part of
// the cost is a guess, it marks the usage as estimated. It adds a note for each extra.
func (o *Outcome) Charge(t *Target, terms Terms) *money.USD {
	p, x := t.Model.Price, o.Extras
	switch {
	case x != nil && x.Stated != nil && t.Model.StatesCost && o.Usage.Source == llm.Reported:
		o.Notes.Add(llm.CostStated, "")
		return x.Stated
	case p == nil:
		return nil
	case x == nil && terms.ordinary() && p.Media == nil, p.Free(), o.Usage.Source == llm.Absent:
		return new(p.Cost(o.Usage))
	case x != nil && x.Waived:
		o.Notes.Add(llm.NotBilled, "refusal")
		return new(money.USD)
	}
	b := bill{Extras: cmp.Or(x, &Extras{}), Terms: terms, usage: o.Usage, target: t, notes: &o.Notes}
	var cost money.USD
	if b.work != nil {
		b.estimateWork()
		cost = b.unitFees()
	}
	cost = cost.Add(b.tokens())
	cost = cost.Add(b.fees())
	o.Usage = b.usage
	return &cost
}

type bill struct {
	*Extras
	Terms
	usage  llm.Usage
	target *Target
	notes  *llm.Notes
}

func (b *bill) note(what string) { b.notes.Add(llm.ExtraCharge, what) }

func (b *bill) guess(what string) {
	b.note(what)
	b.usage.Source = llm.Estimated
}

// tokens includes the web searches, which a price covers.
func (b *bill) tokens() (cost money.USD) {
	p, u := b.target.Model.Price, &b.usage
	if u.Tier == "" && p.TierPercent[b.tier] > 100 { // it was asked for, and the answer does not say what was given
		u.Tier = b.tier
		b.guess("tier")
	}
	media := b.Media
	if media == nil && u.Source == llm.Estimated && (b.recorded > 0 || b.speaks) {
		media = []llm.Share{{Medium: llm.Audio, Input: b.recorded}}
		if b.speaks {
			media[0].Output = u.Output
		}
	}
	for _, s := range media {
		if _, apart := p.Media[s.Medium]; apart {
			b.note(string(s.Medium))
		}
	}
	for _, run := range b.Runs {
		cost = cost.Add(b.priceOf(run.Model).Cost(run.Usage))
	}
	if b.Runs == nil {
		tokens := *u
		tokens.Searches = 0
		cost = p.Cost(tokens, media...)
	}
	if percent, ok := p.TierPercent[b.Region]; ok {
		cost = cost.Scale(percent, 100)
		b.note("region")
	}
	return cost.Add(p.Cost(llm.Usage{Searches: u.Searches}))
}

func (b *bill) priceOf(model string) *llm.Price {
	own := b.target.Model
	if model == "" || model == own.Name || b.Others == nil {
		return own.Price
	}
	if p := b.Others.PriceOf(model); p != nil {
		b.note(model)
		return p
	}
	b.guess(model)
	return &catalog.HighestClaudePrice
}

func (b *bill) fees() (cost money.USD) {
	if b.searches && b.usage.Searches == 0 {
		b.guess("web_search")
		b.usage.Searches = 1
		cost = cmp.Or(b.target.Model.Price.Search, catalog.WebSearchFee)
	}
	if b.FileSearches > 0 {
		b.note("file_search")
		cost = cost.Add(catalog.FileSearchFee.Scale(b.FileSearches, 1))
	}
	switch {
	case b.Drawing.Total() > 0:
		b.note("image_generation")
		cost = cost.Add(catalog.ImageToolPrice.Cost(b.Drawing, b.Drawn))
	case b.Images > 0:
		b.guess("image_generation")
		cost = cost.Add(catalog.ImageToolPrice.Media[llm.Image].Output.Scale(b.Images*drawnTokens, 1e6))
	}
	if due := b.container.Due(b.Took, b.ContainerPaid); b.container.Hourly > 0 && due > 0 {
		b.guess("container")
		cost = cost.Add(b.container.cost(due))
	}
	return cost
}
