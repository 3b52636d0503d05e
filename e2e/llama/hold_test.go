package llama_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/e2e/llama"
	"github.com/finis/finis/llm"
)

// The test model has a token for each byte, and no merges, so no real tokenizer makes more of a text.
func TestNoHoldIsTooSmall(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	// A token costs a cent, so that a refusal's message says how many tokens the call is held for.
	const price = "{input: 10000, output: 10000}"
	config := daemon.EveryDialect(llama.StartBytewise(t)) + "models:\n"
	for _, route := range served {
		config += fmt.Sprintf("  %s: {routes: [{provider: on-%[1]s, price: %s}]}\n", route.dialect, price)
	}
	d := daemon.Start(t, config)
	rich, poor := d.Key(t, "rich"), d.Key(t, "poor", "--budget", "0.001")
	mayCost := regexp.MustCompile(`may cost \$(\d+\.\d+)`)

	prompts := map[string]string{
		"a letter": "a",
		"prose":    strings.Repeat("It was the best of times. ", 50),
		"digits":   strings.Repeat("3.14159,", 300),
		"Russian":  strings.Repeat("Съешь ещё этих булок ", 40),
		"Chinese":  strings.Repeat("千里之行始于足下", 100),
		"emoji":    strings.Repeat("🧑‍🚀", 200),
		"code":     strings.Repeat("if x {\n\treturn \"y\"\n}\n", 80),
		"lines":    strings.Repeat("a\n", 500),
		"spaces":   "a" + strings.Repeat(" ", 1000) + "a",
	}
	closest := math.Inf(1)
	for i, name := range slices.Sorted(maps.Keys(prompts)) { // nine prompts, one for each pair of dialects
		prompt := prompts[name]
		caller, route := served[i/len(served)], served[i%len(served)]
		t.Run(fmt.Sprintf("%s to %s,%s", caller.dialect, route.dialect, name), func(t *testing.T) {
			quoted, _ := json.Marshal(prompt)
			form := strings.Replace(caller.body, `"content":%q`, `"content":%s`, 1)
			form = strings.Replace(form, `"input":%q`, `"input":%s`, 1)
			body := fmt.Sprintf(form, route.dialect, false, 16, quoted)
			_, refusal := post(t, d.URL+caller.path, poor, body)
			held, _ := strconv.ParseFloat(mayCost.FindStringSubmatch(refusal)[1], 64)

			post(t, d.URL+caller.path, rich, body)
			call := d.Calls(t, "--limit", "1")[0]
			cost, _ := strconv.ParseFloat(call.Cost, 64)
			if call.Usage.Source != llm.Reported || call.Usage.Prompt() < int64(len(prompt)) || cost > held {
				t.Errorf("held $%v for %+v", held, call)
			}
			closest = min(closest, held/cost)
		})
	}
	t.Logf("the tightest hold was %.2f times the cost", closest)
}
