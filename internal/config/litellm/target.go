package litellm

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
)

// A target is where a deployment's calls go.
type target struct {
	provider provider
	// name is what the provider should be called, if that is free.
	name   string
	preset catalog.Preset
	model  string
	// dialect is what the provider is spoken to in for this model.
	dialect llm.Dialect
	// inputOnly is set for a model that writes no tokens.
	inputOnly bool
	// byUnit is set for a model that may be priced by the image, the minute, the character or the query.
	byUnit bool
}

// modes are the values of model_info.mode that finis has an endpoint for.
var modes = []string{
	"", "chat", "responses", "completion", "embedding", "image_generation", "audio_speech", "audio_transcription",
	"moderation", "rerank",
}

// ownAddress lists the vendors whose customers each have their own address, which LiteLLM finds in PREFIX_API_BASE.
var ownAddress = []string{"azure", "azure_ai", "hosted_vllm", "litellm_proxy", "databricks"}

func (im *importer) target(written string, params *section, mode string) (target, error) {
	prefix, model := splitModel(written, params.value("custom_llm_provider"))
	v, known := vendors[prefix]
	switch {
	case prefix == "" && params.has("api_base"):
		prefix = "openai_like"
	case prefix == "":
		return target{}, errors.New("its model has no prefix that says whose it is")
	case !known:
		return target{}, fmt.Errorf("finis does not speak the API of %s", shown(prefix))
	}
	if !slices.Contains(modes, mode) {
		return target{}, fmt.Errorf("finis has no endpoint for the mode %s", shown(mode))
	}
	t := target{name: cmp.Or(v.preset, prefix), inputOnly: mode == "embedding" || mode == "rerank"}
	t.byUnit = mode == "rerank" || mode == "image_generation" || strings.HasPrefix(mode, "audio_")
	model, isResponses := strings.CutPrefix(model, "responses/")
	t.model = model
	t.preset, _ = catalog.FindPreset(v.preset)
	t.dialect = cmp.Or(t.preset.Dialect, llm.Chat)
	t.provider.Preset = t.preset.Name

	address, err := params.address(prefix)
	if err != nil {
		return t, err
	}
	addressEnv := strings.ToUpper(prefix) + "_API_BASE"
	if address == "" && (slices.Contains(ownAddress, prefix) || im.lookUp(addressEnv) != "") {
		address = "${" + addressEnv + "}"
	}
	if hostOf(address) == hostOf(t.preset.BaseURL) && prefix != "gemini" && t.preset.Kind != catalog.Local {
		address = ""
	}
	t.provider.BaseURL = address
	if err := t.fitVendor(prefix, v, params, isResponses || mode == "responses"); err != nil {
		return t, err
	}
	t.setKey(v, params)
	t.provider.Headers = params.headers(t.name)
	t.provider.CAFile = params.authority(im.caFile)
	t.provider.Timeouts.Buffered = params.seconds("timeout", params.seconds("request_timeout", im.defaults.Buffered))
	t.provider.Timeouts.FirstToken = params.seconds("stream_timeout", im.defaults.FirstToken)
	return t, nil
}

func (t *target) fitVendor(prefix string, v vendor, params *section, isResponses bool) error {
	p := &t.provider
	switch prefix {
	case "bedrock":
		return t.fitBedrock(params)
	case "vertex_ai":
		return t.fitVertex(params)
	case "azure", "azure_ai":
		if prefix == "azure_ai" { // its versions are those of another API
			params.take("api_version")
		}
		t.fitAzure(params, isResponses)
		return nil
	case "openai":
		if p.BaseURL != "" { // another server, of which only the dialect is known
			t.forgetPreset()
		}
		if !isResponses && (p.BaseURL != "" || slices.ContainsFunc(chatOnly, params.has)) {
			t.speak(llm.Chat)
		}
	case "cloudflare": // LiteLLM calls its own API, which lies beside the Chat one
		if account, ok := strings.CutSuffix(p.BaseURL, "/ai/run"); ok {
			p.BaseURL = account + "/ai/v1"
		}
	case "ollama":
		if p.BaseURL != "" && !strings.HasSuffix(p.BaseURL, "/v1") {
			p.BaseURL = strings.TrimSuffix(p.BaseURL, "/api") + "/v1"
		}
	}
	if p.Preset == "" {
		p.Dialect = t.dialect
		p.BaseURL = cmp.Or(p.BaseURL, v.url)
	}
	if p.Preset == "" && p.BaseURL == "" {
		return errors.New("it needs an api_base")
	}
	return nil
}

func (t *target) forgetPreset() {
	t.name = nameOfHost(t.provider.BaseURL)
	t.provider.Preset = ""
	t.preset = catalog.Preset{}
}

func (t *target) speak(d llm.Dialect) {
	t.dialect = d
	t.provider.Dialect = d
}

func isClaude(model string) bool { return strings.Contains(strings.ToLower(model), "claude") }

func (t *target) fitBedrock(params *section) error {
	for _, door := range []string{"converse/", "converse_like/", "invoke/"} {
		t.model = strings.TrimPrefix(t.model, door)
	}
	if kind, _, ok := strings.Cut(t.model, "/"); ok && !strings.HasPrefix(kind, "arn:") {
		return fmt.Errorf("finis does not speak Bedrock's %s API", shown(kind))
	}
	t.dialect = llm.Converse
	if isClaude(t.model) {
		t.dialect = llm.Anthropic
	}
	t.provider.Region = params.template("aws_region_name", "AWS_REGION_NAME")
	t.provider.BaseURL = cmp.Or(params.template("aws_bedrock_runtime_endpoint", ""), t.provider.BaseURL)
	for _, usual := range []string{"aws_access_key_id", "aws_secret_access_key", "aws_session_token"} {
		params.takeIfUsual(usual, strings.ToUpper(usual))
	}
	t.provider.Profile = params.template("aws_profile_name", "")
	t.provider.RoleARN = params.template("aws_role_name", "")
	return nil
}

func (t *target) fitVertex(params *section) error {
	if strings.Contains(t.model, "/") || strings.Contains(t.model, "stral") {
		return errors.New("finis reaches only Google's own models and Claude on Vertex")
	}
	t.dialect = llm.Gemini
	if isClaude(t.model) {
		t.dialect = llm.Anthropic
	}
	for _, name := range []string{"project", "location"} {
		for _, value := range []any{params.take("vertex_ai_" + name), params.im.module.values["vertex_"+name]} {
			if !params.has("vertex_"+name) && value != nil {
				params.values["vertex_"+name] = value
			}
		}
	}
	t.provider.Project = params.template("vertex_project", "VERTEXAI_PROJECT")
	const defaultRegion = "us-central1" // LiteLLM's
	t.provider.Region = cmp.Or(params.template("vertex_location", "VERTEXAI_LOCATION"), defaultRegion)
	params.takeIfUsual("vertex_credentials", "GOOGLE_APPLICATION_CREDENTIALS")
	// The setting may also hold the credentials themselves, or a variable that does.
	if file, _ := params.values["vertex_credentials"].(string); strings.HasSuffix(file, ".json") {
		t.provider.CredentialsFile = params.text("vertex_credentials")
	}
	return nil
}

func (t *target) fitAzure(params *section, isResponses bool) {
	for _, family := range []string{"o_series/", "gpt5_series/"} {
		t.model = strings.TrimPrefix(t.model, family)
	}
	switch {
	case isClaude(t.model):
		t.speak(llm.Anthropic)
		t.provider.BaseURL = strings.TrimSuffix(t.provider.BaseURL, "/anthropic")
	case !isResponses: // as LiteLLM does, since not every deployment serves Responses
		t.speak(llm.Chat)
		t.provider.APIVersion = params.datedVersion()
	}
	refreshes := params.im.module.values["enable_azure_ad_token_refresh"] == true
	if !params.has("api_key") &&
		(refreshes || slices.ContainsFunc([]string{"client_id", "azure_ad_token"}, params.has)) {
		t.provider.Auth = "entra"
	}
	for _, usual := range []string{"tenant_id", "client_id", "client_secret"} {
		params.takeIfUsual(usual, "AZURE_"+strings.ToUpper(usual))
	}
}

func (t *target) setKey(v vendor, params *section) {
	switch key := params.text("api_key"); {
	case placeholder.MatchString(key) && t.provider.BaseURL != "":
	case key != "":
		t.provider.APIKeyEnv = params.variableFor("api_key", key, t.name+"_api_key")
	case t.provider.Auth == "" && !isLocal(t.provider.BaseURL):
		t.provider.APIKeyEnv = v.keyEnv
	}
	if t.provider.APIKeyEnv == "" && v.keyEnv != "" && t.provider.Auth == "" && t.preset.BaseURL != "" {
		// With its preset, the provider would send the vendor's usual key to this other server.
		t.forgetPreset()
		t.provider.Dialect = t.dialect
	}
}

// template returns a setting that is no secret, with ${NAME} for a variable. Without the
// setting it returns fallback, a variable that LiteLLM would read, if that is set.
func (s *section) template(name, fallback string) string {
	text := s.text(name)
	if variable, ok := variableIn(text); ok {
		return "${" + variable + "}"
	}
	if text == "" && fallback != "" && s.im.lookUp(fallback) != "" {
		return "${" + fallback + "}"
	}
	return text
}

// datedVersion returns api_version if it is a date. Without one, finis uses Azure's v1 API, which
// serves the same models.
func (s *section) datedVersion() string {
	switch version := s.take("api_version").(type) {
	case time.Time: // YAML's reading of a date without quotation marks
		return version.Format(time.DateOnly)
	case string:
		version = strings.TrimSpace(version)
		if _, err := time.Parse(time.DateOnly, strings.TrimSuffix(version, "-preview")); err == nil {
			return version
		}
		_, isVariable := variableIn(version)
		if !isVariable && !slices.Contains([]string{"", "v1", "preview", "latest"}, strings.ToLower(version)) {
			s.lose("api_version", "not carried, since it is not a date like 2024-10-21; finis uses Azure's v1 API")
		}
	}
	return ""
}

// takeIfUsual takes a setting that only names the variable which the cloud's own library reads anyway.
func (s *section) takeIfUsual(name, usual string) {
	if variable, _ := variableIn(fmt.Sprint(s.values[name])); variable == usual {
		s.take(name)
	}
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		return u.Hostname()
	}
	return address
}

func isLocal(address string) bool {
	host := hostOf(address)
	ip := net.ParseIP(host)
	return host == "localhost" || host == "host.docker.internal" || ip.IsLoopback() || ip.IsPrivate()
}

// nameOfHost picks a provider's name from its address: acme for https://api.acme.com, or for ${ACME_API_BASE}.
func nameOfHost(address string) string {
	if isLocal(address) {
		return "local"
	}
	words := strings.FieldsFunc(strings.ToLower(hostOf(address)), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	for _, word := range words {
		if !slices.Contains([]string{"api", "www", "base", "url", "litellm"}, word) && word[0] >= 'a' &&
			len(word) < 20 {
			return word
		}
	}
	return "custom"
}

// addProvider returns the name of the target's provider, which deployments with the same settings share.
func (im *importer) addProvider(t target) string {
	base := t.name
	// A provider takes the preset of its name, and the simulator has its name already.
	if _, isPreset := catalog.FindPreset(base); isPreset && t.provider.Preset == "" || base == "sim" {
		base += "-server"
	}
	name := base
	for n := 2; im.out.Providers[name] != nil && !reflect.DeepEqual(*im.out.Providers[name], t.provider); n++ {
		name = fmt.Sprint(base, "-", n)
	}
	im.out.Providers[name] = &t.provider
	return name
}
