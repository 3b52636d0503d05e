package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
)

// check finds the faults that need more than one value to see, but no environment.
func (c *Config) check() error {
	if len(c.Database.variables()) == 0 {
		if err := c.checkDatabase(string(c.Database)); err != nil {
			return err
		}
	}
	if c.OnlyListedModels && len(c.Models) == 0 {
		return c.errorf(root.at("only_listed_models"), "leaves callers nothing, since there is nothing under models")
	}
	for i, host := range c.Hosts {
		if !hostPattern.MatchString(host) {
			return c.errorf(root.at("hosts").item(i),
				"must be a name alone, like finis.example.com, with no https://, port or comma")
		}
	}
	return cmp.Or(
		c.distinct(root.at("providers"), names(c.Providers)),
		each(root.at("providers"), c.Providers, c.checkProvider),
		each(root.at("models"), c.Models, c.checkModel),
		each(root.at("agents"), c.Agents, c.checkAgent),
		c.checkHooks(),
	)
}

var hostPattern = regexp.MustCompile(`^[\w*.-]+$`)

func names[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// each calls f for the members of m by name, until one fails.
func each[T any](at path, m map[string]T, f func(at path, name string, v T) error) error {
	for _, name := range names(m) {
		if err := f(at.at(name), name, m[name]); err != nil {
			return err
		}
	}
	return nil
}

func (p path) item(i int) path { return p.at(strconv.Itoa(i + 1)) }

// distinct refuses names that differ only in letter case.
func (c *Config) distinct(at path, names []string) error {
	seen := map[string]int{}
	for _, name := range names {
		if line, ok := seen[strings.ToLower(name)]; ok {
			return c.errorf(at.at(name), "is given twice; the other is on line %d", line)
		}
		seen[strings.ToLower(name)] = c.lines[at.at(name)]
	}
	return nil
}

var simpleName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)
})

func (c *Config) checkProvider(at path, name string, p Provider) error {
	if !simpleName().MatchString(name) {
		return c.errorf(at, "needs a name of letters, digits, dots, hyphens and underscores")
	}
	preset, known := presetOf(name, p)
	switch {
	case p.Preset != "" && !known:
		return c.errorf(at.at("preset"), "cannot be %s%s", quoted(p.Preset),
			suggest.Hint(p.Preset, catalog.PresetNames()))
	case p.Dialect == "" && !known:
		return c.errorf(at, "needs a dialect (chat, responses, anthropic or gemini) or a preset")
	case p.BaseURL == "" && !known:
		return c.errorf(at, "needs a base_url")
	case p.BaseURL == "" && p.Dialect != "" && !preset.Speaks(p.Dialect):
		return c.errorf(at.at("dialect"), "is not spoken at %s's usual address; give a base_url", preset.Name)
	case p.keySources() > 1:
		return c.errorf(at, "takes only one of api_key_env, api_key_file and api_key_command")
	case p.APIKeyCommand != nil && (len(p.APIKeyCommand) == 0 || p.APIKeyCommand[0] == ""):
		return c.errorf(at.at("api_key_command"), "must name a program")
	case p.KeyHeader != "" && !httpguts.ValidHeaderFieldName(p.KeyHeader):
		return c.errorf(at.at("key_header"), "must be the name of a header, like api-key")
	}
	return cmp.Or(
		c.checkCloud(at, p, preset),
		c.distinct(at.at("headers"), names(p.Headers)),
		each(at.at("headers"), p.Headers, c.checkHeader),
	)
}

func (c *Config) checkHeader(at path, name string, value Template) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return c.errorf(at, "is not the name of a header")
	case !httpguts.ValidHeaderFieldValue(string(value)):
		return c.errorf(at, "must be on one line")
	}
	return nil
}

func (c *Config) checkModel(at path, name string, m Model) error {
	if len(m.Routes) == 0 {
		return c.errorf(at, "needs at least one route")
	}
	wildcards := strings.Count(name, route.Wildcard)
	if wildcards > 1 {
		return c.errorf(at, "may have only one *")
	}
	for i, r := range m.Routes {
		if strings.Count(r.Model, route.Wildcard) > wildcards {
			return c.errorf(at.at("routes").item(i).at("model"),
				"may have one *, and only if the name that callers use has one")
		}
		if r.Price == nil {
			continue
		}
		for j, long := range r.Price.LongContext {
			if j > 0 && long.Above <= r.Price.LongContext[j-1].Above {
				return c.errorf(at.at("routes").item(i).at("price").at("long_context").item(j),
					"must begin above the one before it")
			}
		}
	}
	return nil
}

func (c *Config) checkAgent(at path, name string, a Agent) error {
	switch {
	case !simpleName().MatchString(name):
		return c.errorf(at, "needs a name of letters, digits, dots, hyphens and underscores")
	case len(a.Command) == 0 || a.Command[0] == "":
		return c.errorf(at.at("command"), "must name a program")
	}
	return each(at.at("env"), a.Env, func(at path, name, _ string) error {
		if !variableName.MatchString(name) {
			return c.errorf(at, "is not the name of a variable")
		}
		return nil
	})
}

func (c *Config) checkHooks() error {
	for i, h := range c.Hooks {
		switch at := root.at("hooks").item(i); {
		case len(h.On) == 0:
			return c.errorf(at.at("on"), "must name an event, like turn_ended")
		case (h.URL == "") == (h.Command == nil):
			return c.errorf(at, "needs either a command or a url")
		case h.URL == "" && (len(h.Command) == 0 || h.Command[0] == ""):
			return c.errorf(at.at("command"), "must name a program")
		case h.URL == "" && h.SecretEnv != "":
			return c.errorf(at.at("secret_env"), "signs a POST to a url; a command needs none")
		}
	}
	return nil
}
