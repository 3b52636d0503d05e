package operation

import "github.com/finis/finis/internal/provider/wire"

// templateTokens covers what a server puts round one input.
const templateTokens = 200

// Cohere bills a query for every 100 documents, and takes each 500 tokens of a long one for a document.
const (
	documentsPerQuery = 100
	tokensPerDocument = 500
)

// measureRerank allows for the model's reading the query again with each document.
func measureRerank(f *form, facts *wire.Facts) error {
	documents := elements(jsonOnly(f, "documents")) + elements(jsonOnly(f, "texts"))
	query := int64(len(f.raw("query")))
	work := &wire.Work{
		Likely: wire.Amount{Input: wire.Tokens(facts.Size + documents*query)},
		Most:   wire.Amount{Input: facts.Size + documents*(query+templateTokens)},
	}
	work.Likely.Queries = max((documents+documentsPerQuery-1)/documentsPerQuery, 1)
	work.Most.Queries = (documents+work.Most.Input/tokensPerDocument)/documentsPerQuery + 1
	facts.Work = work
	return nil
}
