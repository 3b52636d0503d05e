package llama_test

import (
	"fmt"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/e2e/llama"
	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

func TestCompletionsThroughTheGateway(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	d := daemon.Start(t, daemon.EveryDialect(llama.Start(t)))
	key := d.Key(t, "test")
	for _, stream := range []bool{false, true} {
		t.Run(fmt.Sprint("stream=", stream), func(t *testing.T) {
			body := fmt.Sprintf(`{"model":"on-chat/tiny","stream":%t,"max_tokens":20,"prompt":"hello"}`, stream)
			reason, answer := post(t, d.URL+"/v1/completions", key, body)
			u := d.Calls(t, "--limit", "1")[0].Usage
			if reason != end.MaxTokens || u.Output != 20 || u.Source != llm.Reported {
				t.Errorf("ended on %s with %+v: %s", reason, u, answer[max(0, len(answer)-700):])
			}
		})
	}
}
