package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/llm"
)

func TestMain(m *testing.M) { daemon.Main(m) }

// A question is one call through an SDK.
type question struct {
	url, key, model string
	stream          bool
	// runTools answers every tool call and asks again, as the SDK's manual shows.
	runTools bool
}

// seen is what an SDK made of an answer.
type seen struct {
	Text    string
	Thought string // Chat's SDK has no field for it
	Calls   []toolCall
	Usage   usage
	Finish  string // in the dialect's own words
	Err     error
}

type toolCall struct {
	Name string
	Args any
}

func newCall(name string, args []byte) toolCall {
	c := toolCall{Name: name}
	if json.Unmarshal(args, &c.Args) != nil {
		c.Args = "not JSON: " + string(args)
	}
	return c
}

// usage is what every dialect can say. Prompt includes Cached, and Output includes reasoning.
type usage struct{ Prompt, Cached, Output int64 }

const (
	prompt  = "What time is it?"
	ceiling = 20000
	tool    = "get_time"
	result  = "noon"
)

var callers = map[llm.Dialect]func(context.Context, question) seen{
	llm.Chat: askChat, llm.Responses: askResponses, llm.Anthropic: askAnthropic, llm.Gemini: askGemini,
}

// eachWay runs a subtest for each SDK, buffered and streamed.
func eachWay(t *testing.T, test func(t *testing.T, caller llm.Dialect, stream bool)) {
	for _, caller := range llm.Dialects() {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,stream=%t", caller, stream), func(t *testing.T) { test(t, caller, stream) })
		}
	}
}
