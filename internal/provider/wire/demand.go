package wire

import (
	"cmp"
	"slices"

	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// What a request can add to its own bytes. No tokenizer makes more than one token of a byte.
const (
	// templateTokens covers a chat template, with its default system prompt and any note on the output's format.
	templateTokens = 600
	// toolPromptTokens covers the instructions that a provider adds for tools.
	toolPromptTokens = 1000
	// builtInToolTokens covers the definition of a tool that the request only names, such as Claude's computer use.
	builtInToolTokens = 5000
	// largestImageTokens is for a model whose own figure is unknown. It is gpt-4o-mini's, the highest known.
	largestImageTokens = 48_169
	// audioBytesPerToken holds for WAV and MP3 in base64: at 8 kbit/s and 32 tokens a second it is 42.
	audioBytesPerToken = 32
	// countMarginPercent is added to a provider's count, which they all call an estimate.
	countMarginPercent = 10
)

// Allowances for what the provider's API puts no limit on.
const (
	// toolResultTokens is for the result of each use of a tool that the provider runs.
	toolResultTokens = 32_000
	// AssumedToolUses is for each such tool whose uses the request does not cap.
	AssumedToolUses = 10
	// reasoningTokens is for a model whose reasoning the output ceiling does not cover.
	reasoningTokens = 32_000
	// summaryTokens is for the output of a compaction.
	summaryTokens = 16_000
	// assumedWindow is for hidden input to a model whose context window is unknown.
	assumedWindow = 1 << 20
)

// A ToolLoop describes a request's tools that the provider runs, calling the model again after each use.
type ToolLoop struct {
	// Caps has an entry for each limit on uses that the API lets a request set:
	// the caller's own value, or zero if it set none.
	Caps []int64
	// Uncapped is set if the API has no such limit for one of the tools.
	Uncapped bool
	// CeilingPerStep is set if the output ceiling holds for each call of the model, and not for their sum.
	CeilingPerStep bool
}

// Runs reports whether the request has any such tool.
func (l *ToolLoop) Runs() bool { return l.Uncapped || len(l.Caps) > 0 }

// Allowed is how far a call may go.
type Allowed struct {
	// Ceiling is the most output tokens of each choice.
	Ceiling int64
	// ToolUses is the most uses of each tool that the provider runs.
	ToolUses int64
}

// A Demand is the most that a request can use on one target, whatever it is allowed.
type Demand struct {
	// Input is the most tokens that the model reads of the request itself.
	Input int64
	// Asked is what the call is allowed if finis sets no limit.
	// Its ceiling is zero if the caller asks for no output, or if nothing bounds that.
	Asked Allowed
	// CallerCapsTools is set if Asked.ToolUses is the caller's own figure, and not [AssumedToolUses].
	CallerCapsTools bool

	base        llm.Bound // all but the tokens
	loop        ToolLoop
	feePerUse   money.USD
	certainFees money.USD
	choices     int64
	window      int64
	unknown     int64 // the part of Input that stands for hidden input, where no window bounds that
	extraOut    int64 // output beside the ceiling
	openOutput  bool  // extraOut is an allowance
}

// Demand returns the most that the request can use on t. Call it after [Facts.Preflight].
func (f *Facts) Demand(t *Target) Demand {
	m := t.Model
	d := Demand{Input: f.visibleTokens(m), choices: min(max(f.Choices, 1), MaxChoices)}
	d.base = llm.Bound{LongCache: f.LongCache, Tier: f.Tier, Region: f.Region}
	d.base.Media = f.mediaTokens > 0 || f.HasHiddenInput || f.AudioOutput
	if !t.Op.HasCeiling() && !f.OpenOutput {
		d.boundOther(f, m)
		return d
	}
	d.window = m.ContextWindow
	mostInput := d.window
	if t.Op != Generate {
		mostInput *= d.choices // a completion may have many prompts, and each has the window to itself
	}
	hidden := f.HidesInput()
	switch {
	case d.window > 0 && (hidden || d.Input > mostInput):
		d.Input = mostInput
	case hidden:
		d.unknown = assumedWindow
		d.Input += d.unknown
	}
	if f.OpenOutput {
		d.extraOut = summaryTokens
		d.openOutput = true
		return d
	}
	for _, limit := range [...]int64{t.Ceiling, m.MaxOutputTokens, d.window} {
		if limit > 0 && (d.Asked.Ceiling == 0 || limit < d.Asked.Ceiling) {
			d.Asked.Ceiling = min(limit, maxCount)
		}
	}
	if f.ZeroCeiling {
		d.Asked.Ceiling = 0
	}
	d.extraOut = f.PredictedBytes
	if m.Traits.ReasoningBeyondCeiling && m.Traits.Reasoning != llm.NoReasoning && f.Settings.Reasons() != Off {
		d.extraOut += reasoningTokens
		d.openOutput = true
	}
	d.setLoop(f.ToolLoop)
	d.setFees(f, m.Price)
	return d
}

// visibleTokens bounds the input that shows in the request, or whose size is recorded.
func (f *Facts) visibleTokens(m *llm.Model) int64 {
	tokens := f.Size + f.AddedBytes - f.mediaBytes + templateTokens + f.Previous.Tokens
	tokens += f.images * cmp.Or(m.ImageTokens, largestImageTokens)
	tokens += f.audioBytes / audioBytesPerToken
	tokens += f.BuiltInTools * builtInToolTokens
	if f.Tools {
		tokens += toolPromptTokens
	}
	return tokens
}

// boundOther is for an operation without a ceiling. Each of its inputs has the model's window to itself.
func (d *Demand) boundOther(f *Facts, m *llm.Model) {
	if f.Work == nil {
		d.Input += f.hiddenInputs * cmp.Or(m.ContextWindow, toolResultTokens)
		return
	}
	d.Input = f.Work.Most.Input
	d.extraOut = f.Work.Most.Output
	d.openOutput = f.Work.OpenEnded
	d.base.Media = true
	if m.Price != nil {
		d.base.Fees = f.Work.Most.cost(m.Price.Per)
	}
}

func (d *Demand) setLoop(loop ToolLoop) {
	d.loop = loop
	d.CallerCapsTools = len(loop.Caps) > 0 && !loop.Uncapped && !slices.Contains(loop.Caps, 0)
	if loop.Runs() && !d.CallerCapsTools {
		d.Asked.ToolUses = AssumedToolUses
	}
	for _, limit := range loop.Caps {
		d.Asked.ToolUses = max(d.Asked.ToolUses, limit)
	}
}

func (d *Demand) setFees(f *Facts, price *llm.Price) {
	if price == nil || price.Free() && price.Search == 0 {
		return
	}
	d.certainFees = f.Container.cost(f.Container.Least)
	d.base.Fees = d.certainFees
	search := cmp.Or(price.Search, catalog.WebSearchFee)
	switch {
	case f.Searches, f.ToolLoop.Runs() && price.SearchOnce:
		d.base.Fees = d.base.Fees.Add(search)
	case f.ToolLoop.Uncapped:
		// Nothing keeps the provider from its usual number of searches, however few the call is held for.
		d.base.Fees = d.base.Fees.Add(search.Scale(AssumedToolUses, 1))
		d.feePerUse = search
	default:
		d.feePerUse = search
	}
}

// Unbounded reports whether the call can use more than any [Demand.Bound], because its API has no way to limit it.
func (d *Demand) Unbounded() bool { return d.loop.Uncapped || d.openOutput || d.unknown > 0 }

// CertainFees is what the request costs beside its tokens, however little the model does.
func (d *Demand) CertainFees() money.USD { return d.certainFees }

// Counted takes the provider's count of the input, which leaves out uncounted bytes of the request.
func (d *Demand) Counted(tokens, uncounted int64) {
	d.Measured(tokens + tokens*countMarginPercent/100 + uncounted + 64)
}

// Measured takes a bound on the input that was found in another way than from the request's size.
func (d *Demand) Measured(tokens int64) {
	if d.unknown > 0 || tokens < d.Input {
		d.Input = tokens
		d.unknown = 0
	}
}

// AssumeLess puts a modest allowance in the place of hidden input that nothing bounds. The call stays unbounded.
func (d *Demand) AssumeLess() {
	if d.unknown > toolResultTokens {
		d.Input -= d.unknown - toolResultTokens
		d.unknown = toolResultTokens
	}
}

// Expect raises the bound to a tier and a region that the provider may give unasked. Either may be empty.
func (d *Demand) Expect(price *llm.Price, tier, region string) {
	if price.TierPercent[tier] > price.TierPercent[d.base.Tier] {
		d.base.Tier = tier
	}
	d.base.Region = cmp.Or(d.base.Region, region)
}

// Bound returns the most that the call can use if it is allowed so much.
func (d *Demand) Bound(a Allowed) llm.Bound {
	b := d.base
	uses := d.uses(a.ToolUses)
	b.Fees = b.Fees.Add(d.feePerUse.Scale(uses, 1))
	b.Output = a.Ceiling*d.choices + d.extraOut

	// After each use the model reads the request again, with every result so far and what it wrote itself.
	growth := int64(toolResultTokens)
	written := a.Ceiling
	if d.loop.CeilingPerStep {
		b.Output *= uses + 1
		growth += a.Ceiling
		written = 0
	}
	b.Input = d.Input
	for step := range uses {
		context := d.Input + written + (step+1)*growth
		b.Input += min(context, cmp.Or(d.window, context))
	}
	return b
}

// maxToolUses keeps the work and the sums of a bound small. No provider's loop runs so long.
const maxToolUses = 1000

// uses is how often all the tools together can run, if each may do so at most so often.
func (d *Demand) uses(each int64) (sum int64) {
	for _, own := range d.loop.Caps {
		sum += min(cmp.Or(own, each), each, maxToolUses)
	}
	if d.loop.Uncapped {
		sum = max(sum, each)
	}
	return min(sum, maxToolUses)
}
