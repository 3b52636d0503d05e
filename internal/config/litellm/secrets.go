package litellm

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	reference = regexp.MustCompile(`^(?:(?i:os\.environ)/|\$\{?)([A-Za-z_]\w*)\}?$`)
	// keyShaped matches the usual prefixes of keys, and any long run of letters and digits.
	keyShaped = regexp.MustCompile(
		`(?:^|[^[:alnum:]])(?:(?i:sk|gsk|xai|pplx|hf|nvapi)[-_]\w|AIza|AKIA)|[[:alnum:]]{24}`,
	)
	// secretName matches the name of a header or a field that would hold a secret.
	secretName = regexp.MustCompile(`(?i)key|token($|[^s])|secret|passw|auth|credential|cookie|signature`)
	// plainHeader matches the headers whose values are known to be no secret.
	plainHeader = regexp.MustCompile(
		`(?i)^(http-referer|referer|x-title|user-agent|content-type|accept|openai-(organization|project)|.*-(beta|version))$`,
	)
	// placeholder matches what people write for a server that takes no key.
	placeholder = regexp.MustCompile(
		`(?i)^(sk-)?(none|null|empty|dummy|fake|unused|ignored|anything|placeholder|n/?a|` +
			`not?[-_ ]?(key[-_ ]?)?(needed|required|used|key)|ollama|lm-?studio)([-_](api[-_])?key)?$`,
	)
	notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)
)

// variableIn reads LiteLLM's os.environ/NAME, and the ${NAME} of a file that a script fills in.
func variableIn(text string) (name string, ok bool) {
	found := reference.FindStringSubmatch(text)
	if found == nil {
		return "", false
	}
	return found[1], true
}

// shown returns a name for a report, on one line, unless it could be a secret.
func shown(name string) string {
	if keyShaped.MatchString(name) || len(name) > 200 || strings.ContainsFunc(name, isUnprintable) {
		return "(hidden)"
	}
	return name
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }

// variableFor returns the variable that holds a secret. For one that the source spells
// out, it makes up a name like wanted, and tells the user to set it.
func (s *section) variableFor(setting, secret, wanted string) string {
	if name, ok := variableIn(secret); ok && shown(name) == name {
		return name
	}
	if name, ok := s.im.variables[secret]; ok {
		return name
	}
	// The prefix keeps it apart from the usual variables, which may hold other keys.
	base := "LITELLM_" + strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(wanted), "_"), "_")
	name := base
	for n := 2; slices.Contains(slices.Collect(maps.Values(s.im.variables)), name); n++ {
		name = fmt.Sprint(base, "_", n)
	}
	s.im.variables[secret] = name
	s.lose(setting, "its value may be a secret, so it was not copied; put it in the variable %s", name)
	return name
}

// address returns api_base for base_url. One with a password, a query or a key in its path becomes a variable.
func (s *section) address(vendor string) (string, error) {
	text := s.text("api_base")
	if alias := s.text("base_url"); text == "" {
		text = alias
	}
	if name, ok := variableIn(text); ok {
		return "${" + name + "}", nil
	}
	if text == "" {
		return "", nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Contains(text, "${") {
		return "", errors.New("its api_base is not an http or https URL")
	}
	if strings.HasPrefix(vendor, "azure") { // finis adds the path, and needs no api-version
		u.RawQuery = ""
		u.Path, _, _ = strings.Cut(u.Path, "/openai")
		u.Path = strings.TrimSuffix(u.Path, "/models")
	}
	if u.User != nil || u.RawQuery != "" || keyShaped.MatchString(u.Path) {
		return "${" + s.variableFor("api_base", text, vendor+"_api_base") + "}", nil
	}
	u.Path = strings.TrimRight(u.Path, "/")
	for _, endpoint := range []string{"/chat/completions", "/responses", "/embeddings", "/v1/messages"} {
		u.Path = strings.TrimSuffix(u.Path, endpoint)
	}
	return u.String(), nil
}

// headers returns the headers that a deployment adds, with a variable for each value that may be a secret.
func (s *section) headers(vendor string) map[string]string {
	headers := map[string]string{}
	for _, setting := range []string{"default_headers", "headers", "extra_headers"} {
		written := s.mapping(setting)
		for _, name := range slices.Sorted(maps.Keys(written)) {
			value := strings.TrimSpace(fmt.Sprint(written[name]))
			_, isVariable := variableIn(value)
			switch {
			case shown(name) != name:
				s.lose(setting, "one header is not carried, since its name looks like a secret")
			case plainHeader.MatchString(name) && !isVariable && !strings.Contains(value, "${"):
				headers[name] = value
			default:
				headers[name] = "${" + s.variableFor(setting+"."+name, value, vendor+"_"+name) + "}"
			}
		}
	}
	if organization := s.value("organization"); organization != "" {
		headers["OpenAI-Organization"] = organization
	}
	if len(headers) == 0 {
		return nil
	}
	return headers
}

// mayHoldSecret reports whether a field of a request, or one inside it, is named or shaped like a secret.
func mayHoldSecret(name string, value any) bool {
	if text, ok := value.(string); ok {
		_, isVariable := variableIn(text)
		return isVariable || secretName.MatchString(name) || keyShaped.MatchString(text)
	}
	for inner, item := range asMap(value) {
		if keyShaped.MatchString(inner) || mayHoldSecret(inner, item) {
			return true
		}
	}
	list, _ := value.([]any)
	return slices.ContainsFunc(list, func(item any) bool { return mayHoldSecret(name, item) })
}
