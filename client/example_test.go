package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/finis/finis/client"
	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// simulated stands in for client.Open(client.Config{Preset: "anthropic"}).
func simulated(script func(context.Context, *sim.Call) sim.Reply) *client.Endpoint {
	endpoint, err := client.Open(client.Config{Dialect: llm.Chat, BaseURL: "http://sim.invalid", Transport: &sim.Provider{Script: script}})
	if err != nil {
		log.Fatal(err)
	}
	return endpoint
}

func ask(model, prompt string) *llm.Request {
	return &llm.Request{Model: model, Messages: []llm.Message{llm.Say(llm.User, prompt)}}
}

func Example() {
	c := client.New(simulated(nil))
	res, err := c.Complete(context.Background(), ask("max_tokens", "Tell me a story."))
	if e, ok := errors.AsType[*client.Error](err); ok {
		fmt.Println(e.Ending.Summary, "→", e.Ending.Next)
	}
	fmt.Println(res.Text())
	// Output:
	// Cut off at max tokens → continue
	// This simulated answer stops in the middle of a
}

func ExampleClient_Stream() {
	c := client.New(simulated(nil))
	for event, err := range c.Stream(context.Background(), ask("disconnected", "Tell me a story.")) {
		fmt.Print(event.Text)
		if err != nil {
			fmt.Printf(" [%v]\n", err)
		}
	}
	// Output: This simulated answer stops in the middle of a [disconnected: The answer broke off]
}

func ExampleObject() {
	type city struct {
		Name   string `json:"name"`
		People int    `json:"people" jsonschema:"how many live there"`
	}
	c := client.New(simulated(func(context.Context, *sim.Call) sim.Reply {
		return sim.Reply{Reason: end.EndTurn, Parts: []llm.Part{llm.Text(`{"name": "Atlantis", "people": 0}`)}}
	}))
	got, _, err := client.Object[city](context.Background(), c, ask("m", "Name a city."))
	fmt.Printf("%+v %v\n", got, err)
	// Output: {Name:Atlantis People:0} <nil>
}

func ExampleFallback() {
	provider := simulated(nil)
	c := client.New(
		client.Fallback(client.As("usage_limit", provider), client.As("end_turn", provider)),
		client.Meter(func(_ context.Context, a client.Attempt) { fmt.Println(a.Labels["team"], a.Ending.Reason) }),
	)
	_, err := c.Complete(context.Background(), ask("any", "Hello."), client.Label("team", "search"))
	fmt.Println(err)
	// Output:
	// search usage_limit
	// search end_turn
	// <nil>
}

func ExampleMiddleware() {
	onlyReal := func(next client.Provider) client.Provider {
		return client.ProviderFunc(func(ctx context.Context, call *client.Call) (*client.Result, error) {
			res, err := next.Do(ctx, call)
			if err == nil && strings.Contains(res.Text(), "simulated") {
				err = client.Again(errors.New("it is not real"))
			}
			return res, err
		})
	}
	res, err := client.New(simulated(nil), onlyReal).Complete(context.Background(), ask("end_turn", "Hello."))
	fmt.Println(len(res.Attempts), err)
	// Output: 3 check_failed: Rejected by the caller's check: it is not real
}

func ExampleClient_Run() {
	c := client.New(simulated(func(_ context.Context, call *sim.Call) sim.Reply {
		if len(call.Messages) == 1 {
			return sim.Ending(end.ToolUse, call)
		}
		return sim.Reply{Reason: end.EndTurn, Parts: []llm.Part{llm.Text("It is noon.")}}
	}))
	clock := client.NewFunc("clock", "Tells the time.", func(context.Context, struct{}) (string, error) { return "12:00", nil })
	res, err := c.Run(context.Background(), ask("m", "What time is it?"), client.Loop{Funcs: []client.Func{clock}})
	fmt.Println(res.Text(), len(res.Added), err)
	// Output: It is noon. 3 <nil>
}
