package wire

import "slices"

// optionalFields are the fields that a request can lose without asking for something else: hints, labels, and
// settings that translation drops where a dialect lacks them. Each is known by a name, in lower case, and may stand at
// several paths. A path passes through arrays.
var optionalFields = []struct {
	// names are how errors call it.
	names string
	paths []string
}{
	{`max_completion_tokens`, []string{"max_completion_tokens"}}, // renamed, never dropped
	{`reasoning[._ ]?effort|effort parameter|output_config\.effort|output_config: extra`,
		effortFields},
	{`reasoning\.summary|reasoning summar`, []string{"reasoning.summary"}},
	{`reasoning_content`, []string{"messages.reasoning_content"}},
	{`reasoning_details`, []string{"messages.reasoning_details"}},
	{`(assistant|messages\W+\d+)\W+reasoning\b|role:assistant.*'reasoning'`, []string{"messages.reasoning"}},
	{quotedName("reasoning"), []string{"reasoning"}},
	{quotedName("thinking"), []string{"thinking"}},
	{`thinking_?level`, []string{"generationConfig.thinkingConfig.thinkingLevel"}},
	{`temperature`, []string{"temperature"}},
	{`top_p`, []string{"top_p"}},
	{`top_k`, []string{"top_k"}},
	{`presence_?penalty`, []string{"presence_penalty"}},
	{`frequency_?penalty`, []string{"frequency_penalty"}},
	{`\bseed\b`, []string{"seed"}},
	{`\bstore\b`, []string{"store"}},
	{`stream_options`, []string{"stream_options"}},
	{`parallel_tool_calls`, []string{"parallel_tool_calls"}},
	{`verbosity`, []string{"verbosity", "text.verbosity"}},
	{quotedName("include"), []string{"include"}},
	{quotedName("user"), []string{"user"}},
	{quotedName("metadata"), []string{"metadata"}},
	{`client_metadata`, []string{"client_metadata"}},
	{`safety_identifier`, []string{"safety_identifier"}},
	{`prompt_?cache_?key`, []string{"prompt_cache_key", "promptCacheKey"}},
	{`prompt_cache_retention`, []string{"prompt_cache_retention"}},
	{`context_management`, []string{"context_management"}},
	{`cache_control`, []string{
		"cache_control", "system.cache_control", "tools.cache_control", "messages.cache_control",
		"messages.content.cache_control",
	}},
	{`\.strict\b|'strict'`, []string{"tools.strict", "tools.function.strict"}},
	{`eager_input_streaming`, []string{"tools.eager_input_streaming"}},
	{`(messages\W+\d+\W+(\w+\.)?)name\b`, []string{"messages.name"}},
	{`(messages|assistant).*\brefusal\b`, []string{"messages.refusal"}},
	{`(messages|assistant).*\bannotations\b`, []string{"messages.annotations"}},
	{`provider_specific_fields`, []string{"messages.provider_specific_fields"}},
	{`input\W+\d+\W+phase`, []string{"input.phase"}},
	{`input\W+\d+\W+status`, []string{"input.status"}},
}

// quotedName matches a field whose name is also an ordinary word, only where a message sets it apart as a name.
func quotedName(name string) string {
	return either(
		`(parameter|field|argument|name|property|supplied|body)\W{1,4}`+name+`([^\w.]|\.?$)`,
		`(^| )\W?`+name+`\W?(: extra| is not supported| is unsupported)`,
	)
}

var fieldPatterns = func() []string {
	patterns := make([]string, len(optionalFields))
	for i, f := range optionalFields {
		patterns[i] = f.names
	}
	return patterns
}()

var fieldNames = compileLazily(fieldPatterns...)

// optionalFieldsIn returns the paths of the optional fields that a text names.
func optionalFieldsIn(text string) (paths []string) {
	for i, name := range fieldNames() {
		if name.MatchString(text) {
			paths = append(paths, optionalFields[i].paths...)
		}
	}
	return slices.Clip(paths)
}
