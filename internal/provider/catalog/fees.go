package catalog

import (
	"time"

	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// List prices, as of January 2027, of what no model's price covers.
const (
	// FileSearchFee is for one search of OpenAI's stored files.
	FileSearchFee = money.Cent / 4
	// WebSearchFee is for one search at a model whose price names none.
	WebSearchFee = money.Cent

	// AnthropicContainerHour is for a sandbox that runs code, which is billed for at least AnthropicContainerLeast.
	AnthropicContainerHour  = 5 * money.Cent
	AnthropicContainerLeast = 5 * time.Minute
	// OpenAIContainerHour is for each gigabyte of one. A container outlives its call,
	// and only some are billed for less than OpenAIContainerLeast.
	OpenAIContainerHour  = 9 * money.Cent
	OpenAIContainerLeast = 20 * time.Minute
)

var (
	// ImageToolPrice is that of GPT Image 2 to 2.6, which draw for OpenAI's image tool.
	ImageToolPrice = llm.Price{
		Rates: llm.Rates{Input: 5 * money.Dollar, Output: 10 * money.Dollar, CacheRead: 125 * money.Cent},
		Media: map[llm.Medium]llm.Rates{
			llm.Image: {Input: 8 * money.Dollar, Output: 30 * money.Dollar, CacheRead: 2 * money.Dollar},
		},
	}
	// HighestClaudePrice stands in for that of an advisor or a fallback that has none.
	HighestClaudePrice = llm.Price{Rates: llm.Rates{
		Input: 10 * money.Dollar, Output: 50 * money.Dollar,
		CacheRead: money.Dollar, CacheWrite: 1250 * money.Cent, CacheWriteLong: 20 * money.Dollar,
	}}
)
