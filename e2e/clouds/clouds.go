// Package clouds has stand-ins for Bedrock, Vertex and Azure, each with its
// sign-in. A stand-in checks a request's credentials and envelope, and has an
// ordinary provider of the maker's dialect answer it.
//
// It shares no code with finis or with the clouds' SDKs, so that it can judge both.
package clouds

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/finis/finis/internal/testenv/tlstest"
)

// Key is the API key that each stand-in takes, beside the tokens that it gives out.
const Key = "made-up-cloud-key"

// A Cloud is a running stand-in.
type Cloud struct {
	*tlstest.Server
	// Env signs a process in to it, and keeps the process away from any metadata service.
	Env []string

	model http.Handler

	mu       sync.Mutex
	requests []Request
	refusals []string
	signIns  int
	epoch    int // of the one token that is valid
}

// A Request is a call of a model, as it came.
type Request struct {
	// Target is the path and the query, as they were sent.
	Target string
	Header http.Header
	Body   []byte
}

// start serves the sign-in under /sign-in/, and calls everywhere else.
func start(
	t testing.TB,
	model http.Handler,
	signIn, call func(*Cloud, http.ResponseWriter, *http.Request, []byte),
) *Cloud {
	c := &Cloud{model: model}
	c.Server = tlstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if strings.HasPrefix(r.URL.Path, "/sign-in") {
			signIn(c, w, r, body)
			return
		}
		c.mu.Lock()
		c.requests = append(c.requests, Request{r.RequestURI, r.Header, body})
		c.mu.Unlock()
		call(c, w, r, body)
	}))
	c.Env = []string{
		"AWS_EC2_METADATA_DISABLED=true",
		"GCE_METADATA_HOST=" + strings.TrimPrefix(c.URL, "https://"),
		"AZURE_TOKEN_CREDENTIALS=EnvironmentCredential",
	}
	return c
}

// Last returns the latest call.
func (c *Cloud) Last() Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.requests) == 0 {
		return Request{}
	}
	return c.requests[len(c.requests)-1]
}

// Refusals lists the rules of the envelope that calls have broken.
func (c *Cloud) Refusals() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.refusals)
}

// SignIns counts the tokens that were given out.
func (c *Cloud) SignIns() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.signIns
}

// Token returns the token that is valid now.
func (c *Cloud) Token() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fmt.Sprint("made-up-token-", c.epoch)
}

// Revoke makes the tokens that were given out so far invalid.
func (c *Cloud) Revoke() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.epoch++
}

func (c *Cloud) issue() string {
	c.mu.Lock()
	c.signIns++
	c.mu.Unlock()
	return c.Token()
}

func (c *Cloud) refuse(w http.ResponseWriter, why string) {
	c.mu.Lock()
	c.refusals = append(c.refusals, why)
	c.mu.Unlock()
	w.Header().Set("X-Amzn-Errortype", "ValidationException")
	w.WriteHeader(http.StatusBadRequest)
	writeJSON(w, object{"message": why})
}

// hasBearer takes the key too, in the header that is named.
func (c *Cloud) hasBearer(r *http.Request, keyHeaders ...string) bool {
	hasKey := slices.ContainsFunc(keyHeaders, func(name string) bool { return r.Header.Get(name) == Key })
	return hasKey || r.Header.Get("Authorization") == "Bearer "+c.Token()
}

// unauthorized quotes the credential, as careless servers do.
func unauthorized(w http.ResponseWriter, r *http.Request) {
	w.WriteHeader(http.StatusUnauthorized)
	writeJSON(w, object{"error": object{"code": 401, "message": "not valid: " + r.Header.Get("Authorization")}})
}

// ask has the model answer a request in its maker's own form.
func (c *Cloud) ask(r *http.Request, target string, body []byte) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	c.model.ServeHTTP(
		answer,
		httptest.NewRequestWithContext(r.Context(), http.MethodPost, target, bytes.NewReader(body)),
	)
	return answer
}

func relay(w http.ResponseWriter, answer *httptest.ResponseRecorder) {
	w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // the caller may have left
}

type object = map[string]any

func marshal(v any) []byte {
	b, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return b
}

func writeJSON(w io.Writer, v any) { _, _ = w.Write(marshal(v)) }

// claudeFields are the members that both clouds take in a request for Claude.
var claudeFields = strings.Fields(`anthropic_version max_tokens messages metadata output_config stop_sequences system
	temperature thinking tool_choice tools top_k top_p`)

// claudeBetas are those that Claude Code itself sends to a cloud.
var claudeBetas = strings.Fields(`claude-code-20250219 effort-2025-11-24 interleaved-thinking-2025-05-14
	mid-conversation-tool-changes-2026-07-01 per-turn-control-2026-07-01 thinking-token-count-2026-05-13
	tool-search-tool-2025-10-19`)

// openClaude checks a cloud's request for Claude, and returns it without the envelope.
func openClaude(body []byte, version string, betas []string, moreFields ...string) (map[string]json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil {
		return nil, err
	}
	for name := range fields {
		if !slices.Contains(claudeFields, name) && !slices.Contains(moreFields, name) {
			return nil, fmt.Errorf("%s: Extra inputs are not permitted", name)
		}
	}
	if got := string(fields["anthropic_version"]); got != `"`+version+`"` && got != `"2026-10-21"` {
		return nil, fmt.Errorf("anthropic_version is %s", got)
	}
	for _, beta := range betas {
		if !slices.Contains(claudeBetas, beta) {
			return nil, fmt.Errorf("invalid beta flag %s", beta)
		}
	}
	delete(fields, "anthropic_version")
	delete(fields, "anthropic_beta")
	return fields, nil
}

// All is a stand-in for each cloud.
type All struct{ Bedrock, Vertex, Azure *Cloud }

// StartAll starts the three, with one model behind them.
func StartAll(t testing.TB, model http.Handler) All {
	return All{Bedrock(t, model), Vertex(t, model), Azure(t, model)}
}

// Env signs a process in to the three.
func (a All) Env() []string {
	return slices.Concat(a.Bedrock.Env, a.Vertex.Env, a.Azure.Env, []string{"CLOUD_KEY=" + Key})
}

// Refusals lists those of the three.
func (a All) Refusals() []string {
	return slices.Concat(a.Bedrock.Refusals(), a.Vertex.Refusals(), a.Azure.Refusals())
}

// Providers returns the part of finis.yaml that has a provider for each way into a cloud.
func (a All) Providers() string {
	return fmt.Sprintf(`providers:
  aws:       {preset: bedrock, region: %[4]s, base_url: %[1]q}
  aws-key:   {preset: bedrock, region: %[4]s, base_url: %[1]q, api_key_env: CLOUD_KEY}
  mantle:    {preset: bedrock, region: %[4]s, base_url: %[1]q, dialect: responses}
  aws-chat:  {preset: bedrock, region: %[4]s, base_url: %[1]q, dialect: chat}
  gcp:       {preset: vertex, region: us-east5, base_url: %[2]q}
  express:   {preset: vertex, base_url: %[2]q, api_key_env: CLOUD_KEY}
  entra:     {preset: azure, base_url: %[3]q, auth: entra}
  dated:     {preset: azure, base_url: %[3]q, api_key_env: CLOUD_KEY, api_version: 2024-10-21}
`, a.Bedrock.URL, a.Vertex.URL, a.Azure.URL, Region)
}

// SetEnv gives this process the variables, until the test ends.
func SetEnv(t testing.TB, env []string) {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}
