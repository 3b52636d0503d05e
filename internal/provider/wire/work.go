package wire

import (
	"cmp"

	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// Units are what some operations are billed by, beside tokens or in their place.
type Units struct {
	Images, Seconds, Characters, Queries int64
}

func (u Units) cost(p llm.UnitPrices) money.USD {
	return p.Image.Scale(u.Images, 1).
		Add(p.Minute.Scale(u.Seconds, 60)).
		Add(p.MillionCharacters.Scale(u.Characters, 1_000_000)).
		Add(p.Query.Scale(u.Queries, 1))
}

// An Amount is what a call uses, in tokens and in other units. Its price says which of them count.
type Amount struct {
	Input, Output int64
	Units
}

// Work is what a request can use whose cost does not follow from its size, such as one for an image.
type Work struct {
	// Likely is charged where the answer does not say what was used. Most is held.
	Likely, Most Amount
	// OpenEnded is set if Most is only an allowance.
	OpenEnded bool
	// InputMedium and OutputMedium say what its tokens are, if they are not text.
	InputMedium, OutputMedium llm.Medium
}

// estimateWork fills in the tokens of a call that the provider has not counted.
func (b *bill) estimateWork() {
	if b.usage.Source != llm.Estimated || b.Media != nil {
		return
	}
	if price := b.target.Model.Price; price.Input == 0 && price.Output == 0 && price.Media == nil {
		b.usage = llm.Usage{Source: llm.Estimated} // it is billed by other units alone, so it has no tokens to guess
		return
	}
	b.usage.Output = max(b.usage.Output, b.work.Likely.Output)
	b.Media = []llm.Share{
		{Medium: b.work.InputMedium, Input: b.usage.Input},
		{Medium: b.work.OutputMedium, Output: b.usage.Output},
	}
}

// unitFees prices the units that the answer gives, and the likely ones where it gives none.
func (b *bill) unitFees() money.USD {
	price, likely := b.target.Model.Price.Per, b.work.Likely.Units
	used := Units{
		Images:     cmp.Or(b.Units.Images, likely.Images),
		Seconds:    cmp.Or(b.Units.Seconds, likely.Seconds),
		Characters: likely.Characters, // which the request gives exactly
		Queries:    cmp.Or(b.Units.Queries, likely.Queries),
	}
	stated := b.Units
	stated.Characters = used.Characters
	if stated.cost(price) != used.cost(price) {
		b.guess("units")
	} else if used.cost(price) > 0 {
		b.note("units")
	}
	return used.cost(price)
}
