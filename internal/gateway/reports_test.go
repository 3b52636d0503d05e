package gateway

import (
	"context"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// Each case here is a public bug report against another client or gateway, named by its GitHub repository. The
// provider's error is as the report gives it, and the request is the least that draws it.

func sayDone(context.Context, *sim.Call) sim.Reply {
	return sim.Reply{Reason: end.EndTurn, Parts: []llm.Part{llm.Text("Done.")}}
}

func chatAsk(messages, extra string) ask {
	return ask{dialect: llm.Chat, body: `{"model":"m","messages":[` + messages + `]` + extra + `}`}
}

func TestReportedRejectionsAreMended(t *testing.T) {
	const (
		user       = `{"role":"user","content":"a"}`
		system     = `{"role":"system","content":"s"}`
		called     = `{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]}`
		result     = `{"role":"tool","tool_call_id":"c","content":"r"}`
		forced     = `,"tools":[{"type":"function","function":{"name":"f"}}],"tool_choice":"required"`
		twoSystems = `"system".*"system"`
		bigCeiling = `tokens":64000`
	)
	claudeCode := ask{dialect: llm.Anthropic, model: "m", ceiling: 64000, stream: true,
		extra: `,"thinking":{"type":"adaptive"},"output_config":{"effort":"high"}`}
	codex := ask{dialect: llm.Responses, body: `{"model":"m","instructions":"i","reasoning":{"effort":"medium"},` +
		`"input":[{"role":"developer","content":"d"},` + user + `]}`}
	strictTool := ask{
		dialect: llm.Chat, model: "m", ceiling: 99, extra: `,"tools":[{"function":{"name":"f","strict":true}}]`,
	}
	for _, c := range []struct {
		report   string
		ask      ask
		route    llm.Dialect
		provider *picky
	}{
		{"router-for-me/CLIProxyAPI 599", claudeCode, llm.Chat,
			&picky{rejects: bigCeiling, says: "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"}},
		{"NanmiCoder/cc-haha 29", claudeCode, llm.Chat,
			&picky{rejects: bigCeiling, says: "This model's maximum context " +
				"length is 102400 tokens. However, you requested 134772 tokens (70772 in the messages, 64000 in the " +
				"completion)."}},
		{"Alishahryar1/free-claude-code 955", claudeCode, llm.Chat,
			&picky{rejects: bigCeiling, says: "max_completion_tokens must be less than or equal to 40960"}},
		{"anomalyco/opencode 37947", chatAsk(user, `,"max_completion_tokens":384000`), llm.Chat,
			&picky{rejects: "384000",
				says: "max_completion_tokens=384000 cannot be greater than max_model_len=max_total_tokens=135168."}},
		{"BerriAI/litellm 5656", claudeCode, llm.Anthropic, &picky{rejects: bigCeiling,
			says: `{"message":"The maximum tokens you requested exceeds the model limit of 4096."}`}},
		{"NousResearch/hermes-agent 55561", chatAsk(user, `,"max_tokens":99000`), llm.Chat,
			&picky{rejects: "99000", says: "Range of max_tokens should be [1, 65536]"}},
		{"claude-code-best/claude-code 272", claudeCode, llm.Chat,
			&picky{rejects: bigCeiling, says: "'max_tokens' or " +
				"'max_completion_tokens' is too large: 64000. This model's maximum context length is 64001 " +
				"tokens and your " +
				"request has 24235 input tokens (64000 > 64001 - 24235)."}},
		{"editor-code-assistant/eca 231", chatAsk(user, `,"max_completion_tokens":99`), llm.Chat,
			&picky{rejects: "max_completion", status: 422, says: `{"object":"error","message":{"detail":[{"type":` +
				`"extra_forbidden","loc":["body","max_completion_tokens"],"msg":"Extra inputs are not permitted"}]}}`}},
		{"mistralai/mistral-common 169", chatAsk(user+","+called+","+result+","+user, ""), llm.Chat,
			&picky{rejects: `"r"\},\{"role":"user"`, says: "Unexpected role 'user' after role 'tool'"}},
		{"0xPlaygrounds/rig 1130", chatAsk(user+`,{"role":"assistant","content":"b"}`, ""), llm.Chat, &picky{
			rejects: `"b"\}`,
			says:    "Expected last role User or Tool (or Assistant with prefix True) for serving but got assistant"}},
		{"charmbracelet/crush 279", chatAsk(system+","+user+","+user, ""), llm.Chat, &picky{rejects: `"user".*"user"`,
			says: "After the optional system message, conversation roles must alternate user and assistant roles"}},
		{"ggml-org/llama.cpp 20733", codex, llm.Responses, &picky{rejects: "developer",
			says: "Unable to generate parser for this template.\nError: Jinja Exception: System message\nmust be at " +
				"the beginning."}},
		{"ggml-org/llama.cpp 19851", chatAsk(user+","+called+","+result+","+user, ""), llm.Chat,
			&picky{rejects: `"r"\},\{"role":"user"`, status: 500, says: "Jinja Exception: After the optional system " +
				"message, conversation roles must alternate user and assistant roles except for tool calls " +
				"and results."}},
		{"sterlp/eclipse-peon-ai 75", chatAsk(user+","+user, ""), llm.Chat,
			&picky{rejects: `"user".*"user"`, status: 200,
				says: `{"error":{"code":"server_error","message":"rpc error: conversation roles must alternate"}}`}},
		{"anomalyco/opencode 5034", chatAsk(system+","+system+","+user, ""), llm.Chat,
			&picky{
				rejects: twoSystems, status: 500,
				says: "Only user, assistant and tool roles are supported, got system.",
			}},
		{"Mangi-11/Eta 59", chatAsk(system+","+user+","+system, ""), llm.Chat,
			&picky{
				rejects: twoSystems, status: 500, says: "Jinja Exception: System message must be at the beginning.",
			}},
		{"MiniMax-AI/MiniMax-M2 51", chatAsk(system+","+system+","+user, ""), llm.Chat,
			&picky{rejects: twoSystems, says: "invalid params, invalid chat setting (2013)"}},
		{"BigPizzaV3/CodexPlusPlus 267", chatAsk(user+","+system, ""), llm.Chat,
			&picky{rejects: "system", says: "invalid params, chat content has invalid message role: system (2013)"}},
		{"openclaw/openclaw 3022", chatAsk(`{"role":"developer","content":"d"},`+user, ""), llm.Chat,
			&picky{rejects: "developer", says: "invalid params, invalid role: developer (2013)"}},
		{"egoist/chatwise-releases 1442",
			chatAsk(user+`,{"role":"assistant","content":"b","reasoning_content":"r"},`+user, ""),
			llm.Chat,
			&picky{rejects: "reasoning_content", says: `{"message":"messages.1.assistant.reasoning_content: ` +
				`property 'messages.1.assistant.reasoning_content' is unsupported","param":"validation_error"}`}},
		{"opencyvis/opencyvis-phone 12", chatAsk(user, `,"temperature":0.2`), llm.Chat,
			&picky{rejects: "temperature", says: "invalid temperature: only 1 is allowed for this model"}},
		{"BerriAI/litellm 16265", claudeCode, llm.Chat, &picky{rejects: "reasoning_effort",
			says: `{"code":"Client specified an invalid argument","error":"Model grok-4 does not support parameter ` +
				`reasoningEffort."}`}},
		{"router-for-me/CLIProxyAPI 3968", codex, llm.Responses,
			&picky{rejects: "effort", says: "Model grok-build does not support parameter reasoningEffort."}},
		{"Gitlawb/openclaude 1371", claudeCode, llm.Chat,
			&picky{rejects: "reasoning_effort", says: `"llama3.1:8b" does not support thinking`}},
		{"Automattic/studio 4363", ask{dialect: llm.Anthropic, model: "m", ceiling: 9000,
			extra: `,"thinking":{"type":"enabled","budget_tokens":2000}`}, llm.Anthropic, &picky{rejects: "enabled",
			says: `"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive" and ` +
				`"output_config.effort"`}},
		{"anthropics/anthropic-sdk-typescript 885", strictTool, llm.Anthropic,
			&picky{
				rejects: "strict", says: "The compiled grammar is too large, which would cause performance issues.",
			}},
		{"securo-finance/securo 884", chatAsk(user+","+called+","+result, ""), llm.Chat,
			&picky{
				rejects: `"\{\}"\}\}\]`, says: "Function call is missing a thought_signature in functionCall parts.",
			}},
		{"MayDay-wpf/snow-cli 104", ask{dialect: llm.Gemini, model: "m", body: `{"contents":[{"role":"model","parts":` +
			`[{"functionCall":{"name":"f"}}]},{"parts":[{"functionResponse":{"name":"f","response":{}}}]}]}`},
			llm.Gemini,
			&picky{rejects: `"f"\}\}`, says: "Function call is missing a thought_signature in functionCall parts."}},
		{"SAIL-Research-Lab/cheetahclaws 72", chatAsk(user+","+called+","+result, ""), llm.Chat,
			&picky{rejects: `\}\]\},`, says: "invalid message content type: <nil>"}},
		{"lmstudio-ai/lmstudio-bug-tracker 261", chatAsk(user+","+called+","+result, ""), llm.Chat, &picky{
			rejects: `\}\]\},`, says: `{"error":"Invalid 'content': 'content' field must be a string or an array."}`}},
		{"openai/codex 8138", ask{dialect: llm.Responses, body: `{"model":"m","input":[` + user +
			`,{"type":"reasoning","summary":[],"encrypted_content":"gAAA"},` + user + `]}`}, llm.Responses,
			&picky{rejects: "gAAA", says: "The encrypted content gAAA...6KFQ could not be verified."}},
		{"cloudwego/eino 994", chatAsk(user, forced+`,"enable_thinking":true`), llm.Chat, &picky{
			rejects: `"enable_thinking":true`,
			says:    "The tool_choice parameter does not support being set to required or object in thinking mode"}},
		{"can1357/oh-my-pi 827", chatAsk(user, forced), llm.Chat,
			&picky{rejects: `"required"\}$`, says: "tool_choice 'specified' is incompatible with thinking enabled"}},
		{"tickernelz/opencode-mem 253", chatAsk(user, forced), llm.Chat,
			&picky{rejects: `"required"\}$`, says: "Thinking mode does not support this tool_choice"}},
		{"mastra-ai/mastra 7507", ask{dialect: llm.Anthropic, model: "m", ceiling: 9000,
			extra: `,"thinking":{"type":"adaptive"},"tools":[{"name":"f"}],"tool_choice":{"type":"any"}`},
			llm.Anthropic,
			&picky{rejects: "thinking", says: "Thinking may not be enabled when tool_choice forces tool use."}},
		{"sigoden/llm-functions 222", chatAsk(user+","+called+","+result, `,"max_tokens":99,"reasoning_effort":"low"`),
			llm.Anthropic, &picky{rejects: "thinking",
				says: "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `text`."}},
		{"CherryHQ/cherry-studio 18179", strictTool, llm.Anthropic,
			&picky{rejects: "strict", says: "Schema is too complex for compilation."}},
	} {
		t.Run(c.report, func(t *testing.T) {
			t.Parallel()
			r := newRig(t).once()
			r.route("m", c.route, c.provider, unlimited)
			expect(t, "requests", c.provider.costs(r, c.ask), 2)
		})
	}
}

func TestReportedFailuresHaveTheirReasons(t *testing.T) {
	for _, c := range []struct {
		report   string
		provider *picky
		want     end.Reason
		next     end.Step
	}{
		{"MiniMax-AI/MiniMax-M2 62", &picky{status: 500, says: "insufficient balance (1008)"}, end.UsageLimit, end.Fix},
		{"adrianlyjak/obsidian-aloud-tts 114", &picky{status: 200,
			says: `{"base_resp":{"status_code":1008,"status_msg":"insufficient balance"}}`}, end.UsageLimit, end.Fix},
		{"dirge-code/dirge 818", &picky{status: 429,
			says: `{"error":{"code":"1308","message":"已达到 5 小时的使用上限。您的限额将在 2126-08-25 07:41:44 重置。"}}`},
			end.UsageLimit, end.Wait},
		{"NousResearch/hermes-agent 103038", &picky{status: 429,
			says: "Usage limit reached for 5 hour. Your limit will reset at 2126-09-04 19:01:25"}, end.UsageLimit,
			end.Wait},
		{"kaitranntt/ccs 402", &picky{status: 429,
			says: `{"error":{"code":"1302","message":"High concurrency usage of this API"}}`}, end.RateLimit, end.Wait},
		{"continuedev/continue 9800", &picky{status: 429,
			says: "Tokens per minute limit exceeded - too many tokens processed."}, end.RateLimit, end.Wait},
		{"continuedev/continue 10962", &picky{status: 402,
			says: "Prompt tokens limit exceeded: 69120 > 36608."}, end.UsageLimit, end.Fix},
		{"continuedev/continue 13195", &picky{status: 403,
			says: "your subscription payment is past due. update your payment method"}, end.UsageLimit, end.Fix},
		{"continuedev/continue 10579", &picky{status: 429,
			says: "you (someone) have reached your session usage limit, please wait or upgrade"}, end.UsageLimit,
			end.Fix},
		{"musistudio/claude-code-router 895", &picky{says: "This model's maximum context length is 131072 tokens. " +
			"However, you requested 137329 tokens (129137 in the messages, 8192 in the completion)."},
			end.ContextWindow, end.Compact},
	} {
		t.Run(c.report, func(t *testing.T) {
			t.Parallel()
			r := newRig(t).once()
			r.route("m", llm.Chat, c.provider)
			got := r.ask(ask{dialect: llm.Chat, model: "m"}).record.Ending
			expect(t, "reason", got.Reason, c.want)
			expect(t, "next", got.Next, c.next)
		})
	}
}
