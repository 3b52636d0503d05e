package gemini

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
)

func response(parts, finish string) string {
	return `{"candidates":[{"content":{"role":"model","parts":[` + parts + `]},"finishReason":"` + finish + `"}]}`
}

func events(data ...string) []byte {
	return []byte("data: " + strings.Join(data, "\r\n\r\ndata: ") + "\r\n\r\n")
}

func read(stream bool, body []byte) wiretest.Answer {
	return wiretest.Read(Dialect{}, wiretest.Target(stream), body)
}

// readBoth reads a response as a buffered answer, and as a stream's only event.
func readBoth(body string) []wiretest.Answer {
	return []wiretest.Answer{read(false, []byte(body)), read(true, events(body))}
}

func equal[T any](t rapid.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func TestEveryFinishValue(t *testing.T) {
	for reason, natives := range map[end.Reason]string{
		end.EndTurn: "STOP", end.MaxTokens: "MAX_TOKENS", end.Paused: "CONTINUATION",
		end.MaxTurns: "TOO_MANY_TOOL_CALLS",
		end.Refusal: "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII IMAGE_SAFETY " +
			"IMAGE_PROHIBITED_CONTENT " +
			"IMAGE_RECITATION ESCALATION MODEL_ARMOR",
		end.Auth: "PUP_LIMITED_DISABLED", end.InvalidRequest: "MISSING_THOUGHT_SIGNATURE", end.Unknown: "BRAND_NEW",
		end.Error: "MALFORMED_FUNCTION_CALL MALFORMED_RESPONSE UNEXPECTED_TOOL_CALL NO_IMAGE IMAGE_OTHER OTHER",
	} {
		for native := range strings.FieldsSeq(natives) {
			for _, a := range readBoth(response(`{"text":"hi"}`, native)) {
				equal(t, []any{a.Ending.Reason, a.Ending.Native, a.Answered}, []any{reason, native, true})
			}
		}
	}
	equal(t, read(true, events(response(`{"text":"hi"}`, "FINISH_REASON_UNSPECIFIED"))).Ending.Reason, end.Disconnected)
}

func TestFinishAfterCall(t *testing.T) {
	call := response(`{"functionCall":{"name":"ping","args":{}}}`, "")
	for native, want := range map[string]end.Reason{
		"STOP": end.ToolUse, "MAX_TOKENS": end.MaxTokens, "SAFETY": end.Refusal,
	} {
		a := read(true, events(call, response(`{"text":""}`, native)))
		equal(t, a.Ending.Reason, want)
		equal(t, len(a.Parts) == 1, want == end.ToolUse)
	}
}

func TestBlockedPrompt(t *testing.T) {
	for _, a := range readBoth(`{"promptFeedback":{"blockReason":"OTHER"},"usageMetadata":{"promptTokenCount":8,` +
		`"totalTokenCount":8}}`) {
		equal(t, []any{a.Ending.Reason, a.Ending.Native, a.Answered}, []any{end.Refusal, "OTHER", true})
		equal(t, a.Usage, llm.Usage{Input: 8, Source: llm.Reported})
	}
}

func TestUsage(t *testing.T) {
	for _, counts := range []string{
		`"candidatesTokenCount":5,"totalTokenCount":165`, `"candidatesTokenCount":65,"totalTokenCount":165`,
		`"candidatesTokenCount":5`,
	} {
		usage := `{"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":30,"thoughtsTokenCount":60,` +
			counts + `}}`
		last := `{"candidates":[{"finishReason":"STOP","groundingMetadata":{"webSearchQueries":["a","b"]}}],` +
			`"usageMetadata":{"trafficType":"ON_DEMAND_FLEX"}}`
		equal(t, read(true, events(usage, usage, last)).Usage,
			llm.Usage{
				Input: 70, CacheRead: 30, Output: 65, Reasoning: 60, Searches: 2, Tier: "flex", Source: llm.Reported,
			})
	}
}

func TestFailuresInsideSuccess(t *testing.T) {
	const busy = `{"error":{"code":503,"status":"UNAVAILABLE","message":"busy"}}`
	text := response(`{"text":"hi"}`, "")
	equal(t, read(false, []byte("["+busy+"]")).Ending.Reason, end.Overloaded)
	equal(t, read(true, events(text, busy)).Ending.Reason, end.Overloaded)
	equal(t, read(true, append(events(text), busy...)).Ending.Reason, end.Overloaded)
	equal(t, read(true, events(text, "[DONE]")).Ending.Reason, end.Unknown)
	equal(t, read(true, events(`{"choices":[]}`)).Ending.Code, end.WrongDialect)
}

func TestCountAndEmbed(t *testing.T) {
	target := wiretest.Target(false)
	target.Op = wire.Count
	a := wiretest.Read(Dialect{}, target, Dialect{}.AppendCount(nil, 12))
	equal(t, []any{a.Ending.Reason, a.Usage.Total()}, []any{end.EndTurn, int64(0)})
	target.Op = wire.Embed
	a = wiretest.Read(Dialect{}, target,
		[]byte(`{"embeddings":[{"values":[0.5]}],"usageMetadata":{"promptTokenCount":7}}`))
	equal(t, []any{a.Ending.Reason, a.Usage}, []any{end.EndTurn, llm.Usage{Input: 7, Source: llm.Reported}})
}

func TestCutStreamIsNeverFinished(t *testing.T) {
	stream := events(response(`{"text":"a"}`, ""), response(`{"functionCall":{"name":"f"}}`, "STOP"))
	for n := range len(bytes.TrimSpace(stream)) {
		if a := read(true, stream[:n]); a.Answered || a.Ending.Finished() {
			t.Fatalf("cut at %d: %+v", n, a.Ending)
		}
	}
}

// A digest is what an answer must keep, however it is read.
type digest struct {
	Native, Text, Thoughts   string
	Calls, Signatures        []string
	Prompt, Cached, Produced int64
}

func digestOf(a wiretest.Answer) digest {
	d := digest{Native: a.Ending.Native, Prompt: a.Usage.Prompt(), Cached: a.Usage.CacheRead, Produced: a.Usage.Output}
	for _, p := range a.Parts {
		var call string
		if p.Call != nil {
			call = p.Call.Name + string(p.Call.Args)
		}
		d.add(p.Text, p.Kind == llm.ReasoningPart, call, signatureOf(&p))
	}
	return d
}

func (d *digest) add(text string, thought bool, call, signature string) {
	if thought {
		d.Thoughts += text
	} else {
		d.Text += text
	}
	if call != "" {
		d.Calls = append(d.Calls, call)
	}
	if signature != "" {
		d.Signatures = append(d.Signatures, signature)
	}
}

// plainDigest reads a capture with encoding/json alone.
func plainDigest(t *testing.T, c testenv.Capture) (d digest) {
	bodies := [][]byte{c.Body}
	if c.Stream {
		bodies = bytes.Split(bytes.TrimPrefix(c.Body, []byte("data: ")), []byte("\r\n\r\ndata: "))
	}
	for _, body := range bodies {
		var r struct {
			Candidates []struct {
				FinishReason string
				Content      struct {
					Parts []struct {
						Text, ThoughtSignature string
						Thought                bool
						FunctionCall           llm.ToolCall
					}
				}
			}
			UsageMetadata struct {
				PromptTokenCount, ToolUsePromptTokenCount, CachedContentTokenCount, CandidatesTokenCount, ThoughtsTokenCount int64
			}
		}
		if err := json.Unmarshal(body, &r); err != nil {
			t.Fatal(err)
		}
		for _, p := range r.Candidates[0].Content.Parts {
			d.add(p.Text, p.Thought, p.FunctionCall.Name+string(p.FunctionCall.Args), p.ThoughtSignature)
		}
		u := r.UsageMetadata
		d.Native = r.Candidates[0].FinishReason
		d.Cached = u.CachedContentTokenCount
		d.Prompt = u.PromptTokenCount + u.ToolUsePromptTokenCount
		d.Produced = u.CandidatesTokenCount + u.ThoughtsTokenCount
	}
	return d
}

func TestCaptures(t *testing.T) {
	reasons := map[string]end.Reason{"STOP": end.EndTurn, "MAX_TOKENS": end.MaxTokens, "SAFETY": end.Refusal}
	for _, c := range testenv.Captures(t) {
		if c.Dialect != llm.Gemini || c.Status != 200 {
			continue
		}
		t.Run(c.File, func(t *testing.T) {
			want := plainDigest(t, c)
			reason := reasons[want.Native]
			if len(want.Calls) > 0 {
				reason = end.ToolUse
			}
			bytewise := wiretest.ReadFrom(Dialect{}, wiretest.Target(c.Stream),
				iotest.OneByteReader(bytes.NewReader(c.Body)))
			for _, a := range []wiretest.Answer{read(c.Stream, c.Body), bytewise} {
				equal(t, digestOf(a), want)
				equal(t, []any{a.Ending.Reason, a.Usage.Source}, []any{reason, llm.Reported})
			}
		})
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add([]byte(response(`{"text":"a","thought":true},{"functionCall":{"name":"f","args":{}},`+
		`"thoughtSignature":"c2ln"}`, "STOP")))
	f.Add([]byte(`{"promptFeedback":{"blockReason":"OTHER"},"usageMetadata":{"promptTokenCount":8}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		read(true, events(string(body)))
		if !read(false, body).Ending.Finished() {
			return
		}
		amended := Dialect{}.AppendAmended(nil, body,
			&wire.Closing{Ending: end.New(end.MaxTokens, end.FromFinis), Amend: true})
		if !json.Valid(amended) {
			t.Fatalf("%q is finished, and amends to %q", body, amended)
		}
	})
}
