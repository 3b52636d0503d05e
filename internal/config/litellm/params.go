package litellm

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/finis/finis/internal/config"
	routing "github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/llm"
)

// LiteLLM takes a request's defaults in Chat's form, and a few in Anthropic's.
var (
	// chatOnly are those that Responses has no place for.
	chatOnly = []string{"frequency_penalty", "presence_penalty", "seed", "stop", "logit_bias", "logprobs",
		"top_logprobs"}
	chatFields = append([]string{
		"temperature", "top_p", "reasoning_effort", "verbosity", "response_format", "user", "parallel_tool_calls",
		"service_tier", "store", "web_search_options", "prompt_cache_key", "safety_identifier",
	}, chatOnly...)
	anthropicFields = []string{"thinking", "top_k", "output_config"}
	// ownFields belong to one dialect or its servers, and LiteLLM passes them on as they are.
	ownFields = map[llm.Dialect][]string{
		llm.Chat: {
			"top_k", "min_p", "repetition_penalty", "repeat_penalty", "chat_template_kwargs", "reasoning", "thinking",
			"enable_thinking", "provider", "transforms", "dimensions", "encoding_format", "input_type", "voice",
		},
		llm.Responses: {"reasoning", "text", "truncation", "include", "service_tier", "store", "dimensions", "voice"},
		llm.Anthropic: {"service_tier", "context_management"},
		llm.Gemini:    {"safety_settings"},
	}
)

// assumedCeiling is what LiteLLM sends for a Claude model that it does not know, since Anthropic demands a ceiling.
const assumedCeiling = 4096

// requestDefaults takes a deployment's defaults for a request's fields, and returns them in the route's dialect.
func requestDefaults(s *section, to llm.Dialect, m llm.Model) config.Params {
	params := map[string]any{}
	ceiling := cmp.Or(s.count("max_completion_tokens"), s.count("max_output_tokens"), s.count("max_tokens"))
	if ceiling == 0 && to == llm.Anthropic && m.MaxOutputTokens == 0 && !routing.IsPattern(m.Name) {
		ceiling = assumedCeiling
	}
	if ceiling > 0 {
		params["max_tokens"] = ceiling // finis knows each dialect's name for it
	}
	for _, name := range s.names() {
		from := llm.Chat
		switch {
		case slices.Contains(ownFields[to], name):
			from = to
		case slices.Contains(anthropicFields, name):
			from = llm.Anthropic
		case !slices.Contains(chatFields, name):
			continue
		}
		fields, err := convert(name, tidy(name, s.take(name)), from, to, m)
		if err != nil {
			s.lose(name, "not carried, since %v", err)
		}
		merge(params, fields)
	}
	extra := s.mapping("extra_body")
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		fields, err := convert(name, extra[name], to, to, m)
		if err != nil {
			s.lose("extra_body."+name, "not carried, since %v", err)
		}
		merge(params, fields)
	}
	return params
}

// tidy forgives a number in quotation marks, and a level in capitals.
func tidy(name string, value any) any {
	text, isText := value.(string)
	switch {
	case isText && (name == "reasoning_effort" || name == "verbosity" || name == "service_tier"):
		return strings.ToLower(strings.TrimSpace(text))
	case isText && numericField.MatchString(name):
		var number any
		if yaml.Load([]byte(text), &number) == nil {
			return number
		}
	}
	return value
}

var numericField = regexp.MustCompile(`^(temperature|top_.*|min_p|.*_penalty|seed|dimensions)$`)

// convert returns the fields that say in one dialect what a field says in another. It asks the gateway's
// own translation, and takes what a request gains there by having the field.
func convert(name string, value any, from, to llm.Dialect, m llm.Model) (map[string]any, error) {
	field := map[string]any{name: value}
	if mayHoldSecret("", field) {
		return nil, errors.New("it may hold a secret")
	}
	if err := config.CheckParams(field); err != nil {
		return nil, errors.New("it can have no such default")
	}
	if from == to {
		return field, nil
	}
	without, errWithout := translated(nil, from, to, m)
	with, errWith := translated(field, from, to, m)
	gained := difference(with, without)
	if errWithout != nil || errWith != nil || len(gained) == 0 {
		return nil, errors.New("this model does not take that field or value")
	}
	return gained, nil
}

func translated(fields map[string]any, from, to llm.Dialect, m llm.Model) (map[string]any, error) {
	ceiling := cmp.Or(m.MaxOutputTokens, 64_000)
	request := map[string]any{
		"model": m.Name, "max_tokens": ceiling, "messages": []map[string]string{{"role": "user", "content": "JSON"}},
	}
	maps.Copy(request, fields)
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	inbound, err := dialects.Named(from).Scan(wire.Endpoint{}, body)
	if err != nil {
		return nil, err
	}
	parsed, err := inbound.Parse()
	if err != nil {
		return nil, err
	}
	target := &wire.Target{Model: &m, Ceiling: ceiling}
	body, _, err = translate.Request(nil, &parsed.Request, dialects.ForProvider(to), target)
	if err != nil {
		return nil, err
	}
	var result map[string]any
	return result, json.Unmarshal(body, &result)
}

// difference returns what a has and b lacks.
func difference(a, b map[string]any) map[string]any {
	gained := map[string]any{}
	for name, value := range a {
		switch inner := asMap(value); {
		case reflect.DeepEqual(value, b[name]):
		case inner != nil && inner["type"] == nil && asMap(b[name]) != nil:
			gained[name] = difference(inner, asMap(b[name]))
		default:
			gained[name] = value
		}
	}
	return gained
}

func merge(into, from map[string]any) {
	for name, value := range from {
		if old, inner := asMap(into[name]), asMap(value); old != nil && inner != nil {
			merge(old, inner)
			value = old
		}
		into[name] = value
	}
}
