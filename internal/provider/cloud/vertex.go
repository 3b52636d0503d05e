package cloud

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// projectName allows for a domain before an old project's id.
var projectName = regexp.MustCompile(`^[a-z0-9][a-z0-9.:-]*$`)

func configureVertex(p *exchange.Provider, s Settings, getenv func(string) string) (string, error) {
	region, err := parseRegion(cmp.Or(s.Region, getenv("GOOGLE_CLOUD_LOCATION"), "global"), "global or us-east5")
	if err != nil {
		return "", err
	}
	project := s.Project
	switch {
	case hasKey(p) && s.CredentialsFile != "":
		return "", &SettingError{Problem: "takes either a key or a credentials_file"}
	case hasKey(p): // with no project, this is Vertex's express mode
		p.KeyHeader = cmp.Or(p.KeyHeader, "X-Goog-Api-Key")
	default:
		project, err = googleProject(s, getenv)
		if err != nil {
			return "", err
		}
		p.Credential = googleCredential(s.CredentialsFile, getenv("GOOGLE_CLOUD_QUOTA_PROJECT"))
	}
	var place vertexPlace
	if project != "" {
		if !projectName.MatchString(project) {
			return "", &SettingError{"project", "must be a project's id, like acme-prod"}
		}
		place = vertexPlace("/projects/" + project + "/locations/" + region)
	}
	useClaude := func(p *exchange.Provider) {
		p.Dialect = llm.Anthropic
		p.Platform = vertexClaude{place: place}
	}
	switch p.Dialect {
	case "":
		p.Dialect = llm.Gemini
		p.Platform = vertexGemini{place: place, allowStoredData: s.AllowStoredData}
		p.ForClaude = useClaude
	case llm.Gemini:
		p.Platform = vertexGemini{place: place, allowStoredData: s.AllowStoredData}
	case llm.Anthropic:
		useClaude(p)
	case llm.Chat:
		p.Platform = vertexChat{place: place, allowStoredData: s.AllowStoredData}
	default:
		return "", &SettingError{"dialect", "must be gemini, anthropic or chat on Vertex"}
	}
	p.Cloud = Vertex
	p.BaseURL = cmp.Or(p.BaseURL, "https://"+vertexHost(region))
	return region, nil
}

func vertexHost(region string) string {
	switch region {
	case "global":
		return "aiplatform.googleapis.com"
	case "us", "eu":
		return "aiplatform." + region + ".rep.googleapis.com"
	}
	return region + "-aiplatform.googleapis.com"
}

// A vertexPlace is the part of a path that names the project and the region. It is empty in express mode.
type vertexPlace string

// under returns the address of the place, in the base URL's version of the API or else the one given.
func (place vertexPlace) under(base, version string) string {
	root, asked := wire.Root(base)
	return root + cmp.Or(asked, version) + string(place)
}

// vertexClaude is where Vertex serves Claude, in Anthropic's dialect.
type vertexClaude struct {
	exchange.Unchanged
	place vertexPlace
}

func (v vertexClaude) URL(base, _ string, t *wire.Target) (string, bool) {
	models := v.place.under(base, "/v1") + "/publishers/anthropic/models/"
	model := strings.ReplaceAll(url.PathEscape(t.Model.Name), ":", "%3A")
	switch {
	case t.Op == wire.Count:
		return models + "count-tokens:rawPredict", true
	case t.Op != wire.Generate, strings.Contains(model, ".."):
		return "", false
	case t.Stream:
		return models + model + ":streamRawPredict", true
	}
	return models + model + ":rawPredict", true
}

func (vertexClaude) Wrap(t *wire.Target, m *exchange.Message) *wire.Failure {
	inAddress := []string{"model"}
	if t.Op == wire.Count {
		inAddress = nil
	}
	e := newClaudeEnvelope(&claudeOnVertex, m)
	if refusal := e.fit(inAddress...); refusal != nil {
		return refusal
	}
	if betas := e.takeBetas(); len(betas) > 0 {
		m.Header.Set(betaHeader, strings.Join(betas, ","))
	}
	m.Body = e.pieces()
	return nil
}

// vertexChat is where Vertex serves other makers' models, in Chat Completions.
type vertexChat struct {
	exchange.Unchanged
	place           vertexPlace
	allowStoredData bool
}

func (v vertexChat) Wrap(_ *wire.Target, m *exchange.Message) *wire.Failure {
	if v.allowStoredData {
		return nil
	}
	return refuseStoredData(whole(m.Body))
}

func (v vertexChat) URL(base, _ string, t *wire.Target) (string, bool) {
	return v.place.under(base, "/v1") + "/endpoints/openapi/chat/completions", t.Op == wire.Generate
}
