package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	"github.com/anthropics/anthropic-sdk-go/v2/foundry"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/google/go-cmp/cmp"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/azure"
	googleauth "golang.org/x/oauth2/google"
	"google.golang.org/genai"

	"github.com/finis/finis/e2e/clouds"
	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

const recordedClouds = `
retry: {attempts: 1}
providers:
  bedrock:   {preset: bedrock, region: us-east-1, base_url: %[1]q, api_key_env: KEY}
  chat:      {preset: bedrock, region: us-east-1, base_url: %[1]q, api_key_env: KEY, dialect: chat}
  responses: {preset: bedrock, region: us-east-1, base_url: %[1]q, api_key_env: KEY, dialect: responses}
  vertex:    {preset: vertex, project: acme, base_url: %[1]q, api_key_env: KEY}
  azure:     {preset: azure, base_url: %[1]q, api_key_env: KEY, dialect: responses}
  dated:     {preset: azure, base_url: %[1]q, api_key_env: KEY, api_version: 2024-10-21}
`

// doors has the model that leads to each API of the recordings.
var doors = map[string]string{
	"azure-chat":               "dated/m",
	"azure-responses":          "azure/m",
	"bedrock-converse":         "bedrock/m",
	"bedrock-converse-stream":  "bedrock/m",
	"bedrock-invoke":           "bedrock/claude",
	"bedrock-invoke-stream":    "bedrock/claude",
	"bedrock-count-tokens":     "bedrock/claude",
	"bedrock-mantle-chat":      "chat/m",
	"bedrock-mantle-responses": "responses/m",
	"vertex-claude":            "vertex/claude",
	"vertex-gemini":            "vertex/m",
}

func TestEveryCloudCaptureReachesEverySDK(t *testing.T) {
	captures := testenv.CloudCaptures(t)
	if !daemon.Offline(t) {
		return
	}
	var playing atomic.Pointer[testenv.CloudCapture]
	provider := tlstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		c := playing.Load()
		for name, value := range c.Headers {
			w.Header().Set(name, value)
		}
		w.WriteHeader(c.Status)
		_, _ = w.Write(c.Body)
	}))
	d := daemon.Start(t, fmt.Sprintf(recordedClouds, provider.URL), "KEY=made-up")
	key := d.Key(t, "sdk")
	for _, c := range captures {
		t.Run(c.File, func(t *testing.T) {
			playing.Store(&c)
			q := question{url: d.URL, key: key, model: doors[c.Door], stream: c.Stream}
			if c.Door == "bedrock-count-tokens" {
				params := anthropic.MessageCountTokensParams{Model: q.model, Messages: claudePrompt}
				count, err := claude(q).Messages.CountTokens(t.Context(), params)
				if (err != nil) != (c.Expect.Reason != "") || err == nil && count.InputTokens != c.Expect.InputTokens {
					t.Errorf("got %+v: %v", count, err)
				}
				return
			}
			for _, caller := range llm.Dialects() {
				checkSeen(t, caller, &c, callers[caller](t.Context(), q))
			}
			for _, record := range d.Calls(t)[:len(callers)] {
				checkRecord(t, &c, record)
			}
		})
	}
}

func checkSeen(t *testing.T, caller llm.Dialect, c *testenv.CloudCapture, got seen) {
	finished := c.Expect.Reason.Group() == end.Finished
	if succeeded := got.Err == nil && slices.Contains(successes, got.Finish); succeeded != finished {
		t.Errorf("%s: finish %q, error %v", caller, got.Finish, got.Err)
	}
	if c.Expect.Reason.Group() == end.Failed {
		return
	}
	want := seen{Text: c.Expect.Text, Thought: got.Thought, Usage: got.Usage, Finish: got.Finish}
	for _, call := range c.Expect.ToolCalls {
		want.Calls = append(want.Calls, newCall(call.Name, call.Arguments))
	}
	if u := c.Expect.Usage; u != nil {
		want.Usage = usage{Prompt: u.Prompt(), Cached: u.CacheRead, Output: u.Output}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s: %s", caller, diff)
	}
}

func checkRecord(t *testing.T, c *testenv.CloudCapture, record daemon.Call) {
	if record.Ending.Reason != c.Expect.Reason {
		t.Errorf("%s: recorded as %s, want %s", record.Dialect, record.Ending.Reason, c.Expect.Reason)
	}
	got, want := record.Usage, c.Expect.Usage
	if want != nil && (got.Source != llm.Reported || got.Input != want.Input || got.Output != want.Output ||
		got.CacheRead != want.CacheRead || got.CacheWrite != want.CacheWrite) {
		t.Errorf("%s: recorded with %+v, want %+v", record.Dialect, got, want)
	}
}

// sent is what matters of a request to a cloud.
type sent struct {
	Target, SignIn, Betas string
	Body                  map[string]any
}

func lastSent(t *testing.T, c *clouds.Cloud) (s sent) {
	r := c.Last()
	s.Target = must(url.PathUnescape(r.Target))(t)
	s.Betas = r.Header.Get("Anthropic-Beta")
	// Of a SigV4 header this is the key and the scope. The stand-in has checked the signature.
	s.SignIn, _, _ = strings.Cut(r.Header.Get("Authorization"), ",")
	for _, name := range []string{"Api-Key", "X-Api-Key", "X-Goog-Api-Key", "X-Amz-Security-Token"} {
		if value := r.Header.Get(name); value != "" {
			s.SignIn += " " + name + ": " + value
		}
	}
	if err := json.Unmarshal(r.Body, &s.Body); err != nil {
		t.Fatal(err)
	}
	return s
}

// Each case makes one call twice: with the maker's SDK straight to the stand-in, and through finis.
func TestTheMakersSDKsSendWhatFinisSends(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	all := clouds.StartAll(t, &sim.Provider{Script: func(context.Context, *sim.Call) sim.Reply {
		return sim.Reply{Reason: end.EndTurn, Parts: []llm.Part{llm.Text(result)}}
	}})
	clouds.SetEnv(t, all.Env())
	d := daemon.Start(t, all.Providers(), all.Env()...)
	finis := question{url: d.URL, key: d.Key(t, "sdk")}
	ctx := t.Context()
	awsConfig := must(config.LoadDefaultConfig(ctx, config.WithRegion(clouds.Region)))(t)
	withKey := aws.Config{
		Region:                  clouds.Region,
		BearerAuthTokenProvider: bedrock.NewStaticBearerTokenProvider(clouds.Key),
	}
	onFoundry := must(
		foundry.NewClient(foundry.ClientConfig{APIKey: clouds.Key, BaseURL: all.Azure.URL + "/anthropic"}),
	)(
		t,
	)

	alike := func(name string, cloud *clouds.Cloud, direct, through func(t *testing.T, stream bool)) {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,stream=%t", name, stream), func(t *testing.T) {
				direct(t, stream)
				want := lastSent(t, cloud)
				through(t, stream)
				if diff := cmp.Diff(want, lastSent(t, cloud)); diff != "" {
					t.Errorf("-the SDK +finis: %s", diff)
				}
			})
		}
	}
	onClaude := func(options ...option.RequestOption) *anthropic.MessageService {
		return new(anthropic.NewClient(options...).Messages)
	}
	for _, c := range []struct {
		provider, model string
		cloud           *clouds.Cloud
		sdk             *anthropic.MessageService
	}{
		{
			"aws", "us.anthropic.claude-opus-5-v1:0", all.Bedrock,
			onClaude(bedrock.WithConfig(awsConfig), option.WithBaseURL(all.Bedrock.URL)),
		},
		{
			"aws-key", "us.anthropic.claude-opus-5-v1:0", all.Bedrock,
			onClaude(bedrock.WithConfig(withKey), option.WithBaseURL(all.Bedrock.URL)),
		},
		{
			"gcp", "claude-opus-5@20260101", all.Vertex,
			onClaude(vertex.WithGoogleAuth(ctx, "us-east5", clouds.Project), option.WithBaseURL(all.Vertex.URL)),
		},
		{"dated", "claude-opus-5", all.Azure, &onFoundry.Messages},
	} {
		alike(
			"Claude at "+c.provider,
			c.cloud,
			claudeCall(c.sdk, c.model),
			claudeCall(&claude(finis).Messages, c.provider+"/"+c.model),
		)
	}

	express := must(genai.NewClient(ctx, &genai.ClientConfig{
		Backend: genai.BackendVertexAI, APIKey: clouds.Key, HTTPOptions: genai.HTTPOptions{BaseURL: all.Vertex.URL},
	}))(t)
	inProject := must(genai.NewClient(ctx, &genai.ClientConfig{
		Backend:     genai.BackendVertexAI,
		Project:     clouds.Project,
		Location:    "us-east5",
		HTTPOptions: genai.HTTPOptions{BaseURL: all.Vertex.URL},
		HTTPClient:  must(googleauth.DefaultClient(ctx, "https://www.googleapis.com/auth/cloud-platform"))(t),
	}))(t)
	alike(
		"Gemini in a project",
		all.Vertex,
		geminiCall(inProject, "gemini-2.5-pro"),
		geminiCall(google(ctx, finis), "gcp/gemini-2.5-pro"),
	)
	alike(
		"Gemini in express mode",
		all.Vertex,
		geminiCall(express, "gemini-2.5-pro"),
		geminiCall(google(ctx, finis), "express/gemini-2.5-pro"),
	)

	onAzure := openai.NewClient(azure.WithEndpoint(all.Azure.URL, "2024-10-21"), azure.WithAPIKey(clouds.Key))
	alike("a dated deployment", all.Azure, chatCall(&onAzure, "prod"), chatCall(openAI(finis), "dated/prod"))

	runtime := bedrockruntime.NewFromConfig(
		awsConfig,
		func(o *bedrockruntime.Options) { o.BaseEndpoint = &all.Bedrock.URL },
	)
	const profile = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.amazon.nova-pro-v1:0"
	alike("Converse", all.Bedrock, converseCall(runtime, profile), chatCall(openAI(finis), "aws/"+profile))

	if refusals := all.Refusals(); len(refusals) > 0 {
		t.Errorf("the stand-ins refused: %q", refusals)
	}
}

func claudeCall(messages *anthropic.MessageService, model string) func(*testing.T, bool) {
	params := anthropic.MessageNewParams{Model: model, MaxTokens: 500, Messages: claudePrompt}
	beta := option.WithHeader("Anthropic-Beta", "effort-2025-11-24")
	return func(t *testing.T, stream bool) {
		if !stream {
			must(messages.New(t.Context(), params, beta))(t)
			return
		}
		events := messages.NewStreaming(t.Context(), params, beta)
		defer events.Close()
		var answer anthropic.Message
		for events.Next() {
			must(0, answer.Accumulate(events.Current()))(t)
		}
		if events.Err() != nil || answer.Content[0].Text != result {
			t.Fatalf("got %+v: %v", answer, events.Err())
		}
	}
}

func geminiCall(client *genai.Client, model string) func(*testing.T, bool) {
	settings := &genai.GenerateContentConfig{MaxOutputTokens: 500}
	return func(t *testing.T, stream bool) {
		if !stream {
			must(client.Models.GenerateContent(t.Context(), model, genai.Text(prompt), settings))(t)
			return
		}
		for chunk, err := range client.Models.GenerateContentStream(t.Context(), model, genai.Text(prompt), settings) {
			must(chunk, err)(t)
		}
	}
}

// chatCall and converseCall are the same conversation, with a tool's call and its result.
func chatCall(client *openai.Client, model string) func(*testing.T, bool) {
	call := openai.ChatCompletionMessageFunctionToolCallParam{
		ID:       "call_1",
		Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: tool, Arguments: `{"zone":"UTC"}`},
	}
	return func(t *testing.T, stream bool) {
		params := openai.ChatCompletionNewParams{
			Model:               model,
			MaxCompletionTokens: openai.Int(500),
			Temperature:         openai.Float(0.5),
			Tools: []openai.ChatCompletionToolUnionParam{
				openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
					Name:        tool,
					Description: openai.String("Tells the time."),
					Parameters:  map[string]any{"type": "object"},
				}),
			},
			Messages: []openai.ChatCompletionMessageParamUnion{
				openai.SystemMessage("Be brief."),
				openai.UserMessage(prompt),
				{
					OfAssistant: &openai.ChatCompletionAssistantMessageParam{
						ToolCalls: []openai.ChatCompletionMessageToolCallUnionParam{{OfFunction: &call}},
					},
				},
				openai.ToolMessage(result, call.ID),
			},
		}
		if !stream {
			must(client.Chat.Completions.New(t.Context(), params))(t)
			return
		}
		params.StreamOptions.IncludeUsage = openai.Bool(true)
		chunks := client.Chat.Completions.NewStreaming(t.Context(), params)
		defer chunks.Close()
		for chunks.Next() {
		}
		must(0, chunks.Err())(t)
	}
}

func converseCall(client *bedrockruntime.Client, model string) func(*testing.T, bool) {
	turn := func(role types.ConversationRole, block types.ContentBlock) types.Message {
		return types.Message{Role: role, Content: []types.ContentBlock{block}}
	}
	in := bedrockruntime.ConverseInput{
		ModelId:         &model,
		InferenceConfig: &types.InferenceConfiguration{MaxTokens: aws.Int32(500), Temperature: aws.Float32(0.5)},
		System:          []types.SystemContentBlock{&types.SystemContentBlockMemberText{Value: "Be brief."}},
		ToolConfig: &types.ToolConfiguration{
			Tools: []types.Tool{&types.ToolMemberToolSpec{Value: types.ToolSpecification{
				Name:        aws.String(tool),
				Description: aws.String("Tells the time."),
				InputSchema: &types.ToolInputSchemaMemberJson{
					Value: document.NewLazyDocument(map[string]string{"type": "object"}),
				},
			}}},
		},
		Messages: []types.Message{
			turn("user", &types.ContentBlockMemberText{Value: prompt}),
			turn("assistant", &types.ContentBlockMemberToolUse{Value: types.ToolUseBlock{
				ToolUseId: aws.String(
					"call_1",
				),
				Name:  aws.String(tool),
				Input: document.NewLazyDocument(map[string]string{"zone": "UTC"}),
			}}),
			turn("user", &types.ContentBlockMemberToolResult{Value: types.ToolResultBlock{
				ToolUseId: aws.String(
					"call_1",
				),
				Content: []types.ToolResultContentBlock{&types.ToolResultContentBlockMemberText{Value: result}},
			}}),
		},
	}
	return func(t *testing.T, stream bool) {
		if !stream {
			must(client.Converse(t.Context(), &in))(t)
			return
		}
		events := must(client.ConverseStream(t.Context(), &bedrockruntime.ConverseStreamInput{
			ModelId:         in.ModelId,
			InferenceConfig: in.InferenceConfig,
			System:          in.System,
			ToolConfig:      in.ToolConfig,
			Messages:        in.Messages,
		}))(t).GetStream()
		defer events.Close()
		var last types.ConverseStreamOutput
		for event := range events.Events() {
			last = event
		}
		if _, whole := last.(*types.ConverseStreamOutputMemberMetadata); !whole {
			t.Fatalf("the last event is %T: %v", last, events.Err())
		}
	}
}
