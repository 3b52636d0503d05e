package clouds

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/finis/finis/client"
	"github.com/finis/finis/client/cloud"
	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

func TestMain(m *testing.M) { daemon.Main(m) }

// greeter's answer costs $0.006 at the list price of Claude Haiku 4.5.
var greeter = &sim.Provider{Script: func(context.Context, *sim.Call) sim.Reply {
	return sim.Reply{
		Reason: end.EndTurn,
		Parts:  []llm.Part{llm.Text("Hello.")},
		Usage:  llm.Usage{Input: 1000, Output: 1000},
	}
}}

type caller struct {
	*daemon.Daemon
	key string
}

func serve(t *testing.T, config string, env ...string) caller {
	d := daemon.Start(t, config, env...)
	return caller{d, d.Key(t, "team", "--budget", "1000")}
}

func (c caller) post(t *testing.T, path, body string) (header http.Header, answer string) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL+path, strings.NewReader(body))
	if err != nil {
		t.Error(err)
		return nil, ""
	}
	req.Header.Set("X-Api-Key", c.key)
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Error(err)
		return nil, ""
	}
	defer res.Body.Close()
	text, _ := io.ReadAll(res.Body) // what is cut off fails the caller's check
	return res.Header, string(text)
}

// greet returns the call's reason and cost.
func (c caller) greet(t *testing.T, model string, more ...string) string {
	body := fmt.Sprintf(
		`{"model":%q,"max_tokens":2000,"messages":[{"role":"user","content":"Hi"}]%s}`,
		model,
		strings.Join(more, ""),
	)
	header, _ := c.post(t, "/v1/messages", body)
	return header.Get("Finis-Reason") + " " + header.Get("Finis-Cost-Usd")
}

func TestATokenIsFetchedOnceAndAgainWhenItIsRejected(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	all := StartAll(t, greeter)
	c := serve(t, all.Providers(), all.Env()...)
	if n := all.Bedrock.SignIns() + all.Vertex.SignIns() + all.Azure.SignIns(); n > 0 {
		t.Errorf("%d sign-ins before any call", n)
	}
	for _, way := range []struct {
		model, want string
		cloud       *Cloud
	}{
		{"aws/global.anthropic.claude-haiku-4-5-20251001-v1:0", "end_turn 0.006", all.Bedrock},
		{"gcp/claude-haiku-4-5@20251001", "end_turn 0.0066", all.Vertex},
		{"entra/claude-haiku-4-5", "end_turn 0.006", all.Azure},
	} {
		t.Run(way.model, func(t *testing.T) {
			for round := 1; round <= 2; round++ {
				var wg sync.WaitGroup
				for range 8 {
					wg.Go(func() {
						if got := c.greet(t, way.model); got != way.want {
							t.Errorf("got %s, want %s", got, way.want)
						}
					})
				}
				wg.Wait()
				if n := way.cloud.SignIns(); n != round {
					t.Errorf("%d sign-ins after round %d", n, round)
				}
				way.cloud.Revoke()
			}
		})
	}
	var records []struct{ Attempts []struct{} }
	c.JSON(t, &records, "calls", "--limit", "100")
	for _, r := range records {
		if len(r.Attempts) != 1 {
			t.Errorf("a call had %d attempts", len(r.Attempts))
		}
	}
}

func TestATokenThatACloudQuotesIsRedacted(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	quoting := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":{"message":"bad: made-up-token-0","code":"made-up-token-0"}}`)
	})
	all := StartAll(t, quoting)
	c := serve(t, strings.ReplaceAll(all.Providers(), "{preset", "{relay_error_text: true, preset"), all.Env()...)
	for _, model := range []string{"aws/anthropic.claude-haiku-4-5", "gcp/claude-haiku-4-5", "entra/claude-haiku-4-5"} {
		_, answer := c.post(
			t,
			"/v1/messages",
			`{"model":"`+model+`","max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}`,
		)
		if !strings.Contains(answer, "bad: [secret]") || strings.Contains(answer+c.Log(), "made-up-token") {
			t.Errorf("%s: %s", model, answer)
		}
	}
}

func TestOneModelFailsOverFromAnthropicToBedrockToVertex(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	var throttled atomic.Bool
	anthropic := tlstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(529)
		fmt.Fprint(w, `{"type":"error","error":{"type":"overloaded_error"}}`)
	}))
	bedrock := Bedrock(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if throttled.Load() {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		greeter.ServeHTTP(w, r)
	}))
	vertex := Vertex(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { // the simulator cannot search
		fmt.Fprint(w, `{"type":"message","content":[{"type":"text","text":"Hello."}],"stop_reason":"end_turn",`+
			`"usage":{"input_tokens":1000,"output_tokens":1000}}`)
	}))
	c := serve(t, fmt.Sprintf(`
providers:
  direct: {dialect: anthropic, base_url: %q}
  aws:    {preset: bedrock, region: %s, base_url: %q}
  gcp:    {preset: vertex, region: us-east5, base_url: %q}
models:
  "claude-*":
    routes: [{provider: direct}, {provider: aws, model: "global.anthropic.claude-*"}, {provider: gcp}]
`, anthropic.URL, Region, bedrock.URL, vertex.URL), slices.Concat(bedrock.Env, vertex.Env)...)

	// Each step has a model of its own, so that no route is cooling from an earlier one.
	expect := func(t *testing.T, model, more, want string) {
		got := c.greet(t, model, more)
		var records []struct {
			Attempts []struct {
				Provider string
				Ending   end.Ending
			}
		}
		c.JSON(t, &records, "calls")
		for _, a := range records[0].Attempts {
			got += fmt.Sprintf(", %s %s", a.Provider, a.Ending.Reason)
		}
		if got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	t.Run("to Bedrock", func(t *testing.T) {
		expect(t, "claude-haiku-4-5", "", "end_turn 0.006, direct overloaded, aws end_turn")
	})
	t.Run("past Bedrock, which cannot search", func(t *testing.T) {
		search := `,"tools":[{"type":"web_search_20250305","name":"web_search","max_uses":1}]`
		expect(t, "claude-sonnet-4-5", search, "end_turn 0.0198, direct overloaded, aws invalid_request, gcp end_turn")
	})
	t.Run("past Bedrock, which is throttled", func(t *testing.T) {
		throttled.Store(true)
		expect(t, "claude-opus-4-5", "", "end_turn 0.033, direct overloaded, aws rate_limit, gcp end_turn")
	})
}

func TestCountsAndEmbeddings(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	all := StartAll(t, greeter)
	c := serve(t, all.Providers(), all.Env()...)
	for _, model := range []string{"aws/us.anthropic.claude-haiku-4-5", "gcp/claude-haiku-4-5"} {
		_, answer := c.post(
			t,
			"/v1/messages/count_tokens",
			`{"model":"`+model+`","messages":[{"role":"user","content":"Hi"}]}`,
		)
		if answer != `{"input_tokens":18}` {
			t.Errorf("%s: %s", model, answer)
		}
	}
	c.key = c.Key(t, "free")
	_, answer := c.post(
		t,
		"/v1beta/models/gcp/gemini-embedding-001:embedContent",
		`{"content":{"parts":[{"text":"Hi"}]}}`,
	)
	if !strings.Contains(answer, `"embedding":{"values":[0.25,0.5]}`) || c.Calls(t)[0].Usage.Input != 3 {
		t.Errorf("got %s, with %+v", answer, c.Calls(t)[0])
	}
}

func TestDoctorChecksEachCloud(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	all := StartAll(t, greeter)
	otherProject := fmt.Sprintf("  other: {preset: vertex, project: other, base_url: %q}\n", all.Vertex.URL)
	d := daemon.Start(t, all.Providers()+otherProject, append(all.Env(), "PATH="+t.TempDir())...)
	examine := func(t *testing.T, want map[string]string, env ...string) {
		shell := &daemon.Daemon{Env: slices.Concat(d.Env, env)}
		var findings []struct{ Name, Status, Detail, Fix string }
		shell.JSON(t, &findings, "doctor")
		for _, f := range findings {
			line := f.Status + ": " + f.Detail + ": " + f.Fix
			if words, ok := want[f.Name]; ok {
				status, advice, _ := strings.Cut(words, " ")
				if f.Status != status || !strings.Contains(f.Fix, advice) || strings.Contains(line, "made-up") {
					t.Errorf("%s, want %s", line, words)
				}
				t.Log(f.Name, line)
			}
			delete(want, f.Name)
		}
		if len(want) > 0 {
			t.Errorf("no findings on %v", want)
		}
	}
	t.Run("signed in", func(t *testing.T) {
		examine(t, map[string]string{
			"aws": "ok", "aws-key": "ok", "mantle": "ok", "gcp": "ok", "express": "ok", "entra": "ok", "dated": "ok",
			"other": "failed roles/aiplatform.user",
		})
	})
	t.Run("wrong credentials", func(t *testing.T) {
		examine(t, map[string]string{
			"aws": "failed aws sso login", "entra": "failed az login",
			"aws-key": "failed CLOUD_KEY", "express": "failed CLOUD_KEY", "dated": "failed CLOUD_KEY",
		}, "AWS_ACCESS_KEY_ID=AKIAWRONG", "AWS_SECRET_ACCESS_KEY=wrong", "AZURE_CLIENT_SECRET=wrong", "CLOUD_KEY=wrong")
	})
	t.Run("none", func(t *testing.T) {
		account := filepath.Join(t.TempDir(), "account.json")
		if err := os.WriteFile(account, []byte(`{"type":"service_account","project_id":"acme"}`), 0o600); err != nil {
			t.Fatal(err)
		}
		examine(
			t,
			map[string]string{"aws": "failed aws sso login", "gcp": "failed gcloud auth", "entra": "failed az login"},
			"AWS_CONTAINER_CREDENTIALS_FULL_URI=",
			"GOOGLE_APPLICATION_CREDENTIALS="+account,
			"AZURE_CLIENT_SECRET=",
		)
	})
}

func TestWithoutADaemon(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	all := StartAll(t, greeter)
	t.Run("finis ask", func(t *testing.T) {
		models := "models:\n  nova: {routes: [{provider: aws, params: {inferenceConfig: {topP: 0.5}}}]}\n"
		d := daemon.Start(t, all.Providers()+models, all.Env()...)
		d.Stop(syscall.SIGTERM)
		for _, model := range []string{"gcp/claude-haiku-4-5", "nova"} {
			if r := d.Run(t, "ask", "--model", model, "Hi"); r.Status != 0 || !strings.Contains(r.Stdout, "Hello.") {
				t.Errorf("%s: %+v", model, r)
			}
		}
		if sent := string(all.Bedrock.Last().Body); !strings.Contains(sent, `"topP":0.5`) {
			t.Errorf("the route's params are not in %s", sent)
		}
	})
	t.Run("the Go client", func(t *testing.T) {
		SetEnv(t, all.Env())
		for _, c := range []struct {
			config      client.Config
			model, cost string
		}{
			{
				client.Config{Preset: "bedrock", BaseURL: all.Bedrock.URL, Cloud: cloud.Settings{Region: Region}},
				"eu.anthropic.claude-haiku-4-5", "0.0066",
			},
			{
				client.Config{Preset: "bedrock", BaseURL: all.Bedrock.URL, Cloud: cloud.Settings{Region: Region}},
				"arn:aws:bedrock:p/q", "<nil>",
			},
			{
				client.Config{Preset: "vertex", BaseURL: all.Vertex.URL, Cloud: cloud.Settings{}}, "gemini-2.5-flash",
				"0.0028",
			},
			{
				client.Config{Preset: "azure", BaseURL: all.Azure.URL, Cloud: cloud.Settings{Entra: true}},
				"claude-haiku-4-5", "0.006",
			},
		} {
			endpoint, err := client.Open(c.config)
			if err != nil {
				t.Fatal(err)
			}
			res, err := client.New(endpoint).
				Complete(t.Context(), &llm.Request{Model: c.model, Messages: []llm.Message{llm.Say(llm.User, "Hi")}})
			if err != nil || res.Text() != "Hello." || fmt.Sprint(res.Cost) != c.cost {
				t.Errorf("%s: %q for %v: %v", c.model, res.Text(), res.Cost, err)
			}
		}
	})
}
