package llama_test

import (
	"fmt"
	"testing"

	"github.com/finis/finis/client"
	"github.com/finis/finis/e2e/llama"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
)

func TestEndingsThroughTheClient(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	url := llama.Start(t)
	for _, route := range served {
		endpoint, err := client.Open(client.Config{Dialect: route.dialect, BaseURL: url, Models: []llm.Model{{Name: "tiny", ContextWindow: llama.Window}}})
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range cases {
			t.Run(fmt.Sprintf("%s,%s", route.dialect, c.name), func(t *testing.T) {
				req := &llm.Request{Model: "tiny", MaxTokens: c.ceiling, Messages: []llm.Message{llm.Say(llm.User, c.prompt)}}
				res, err := client.New(endpoint).Complete(t.Context(), req)
				if client.ReasonOf(err) != c.want || c.want == end.MaxTokens && (len(res.Text()) != int(c.ceiling) || res.Usage.Output != c.ceiling) {
					t.Errorf("Complete: %v with %q and %+v, want %s", err, res.Text(), res.Usage, c.want)
				}
				for _, err = range client.New(endpoint).Stream(t.Context(), req) {
				}
				if client.ReasonOf(err) != c.want {
					t.Errorf("Stream: %v, want %s", err, c.want)
				}
			})
		}
	}
}
