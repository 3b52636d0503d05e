package clouds

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

const clientSecret = "made-up-client-secret"

// Azure starts a stand-in. It is also the Entra authority of a tenant named sign-in.
func Azure(t testing.TB, model http.Handler) *Cloud {
	c := start(t, model, (*Cloud).serveEntra, (*Cloud).serveAzure)
	c.Env = append(
		c.Env,
		"AZURE_AUTHORITY_HOST="+c.URL,
		"AZURE_TENANT_ID=sign-in",
		"AZURE_CLIENT_ID=finis",
		"AZURE_CLIENT_SECRET="+clientSecret,
	)
	return c
}

func (c *Cloud) serveEntra(w http.ResponseWriter, r *http.Request, body []byte) {
	tenant := "https://" + r.Host + "/sign-in"
	form, _ := url.ParseQuery(string(body)) // what is left holds no secret
	switch {
	case strings.HasSuffix(r.URL.Path, "/openid-configuration"):
		writeJSON(w, object{
			"issuer": tenant + "/v2.0", "token_endpoint": tenant + "/oauth2/v2.0/token",
			"authorization_endpoint": tenant + "/oauth2/v2.0/authorize",
		})
	case form.Get("client_secret") == clientSecret && strings.Contains(form.Get("scope"),
		"https://ai.azure.com/.default"):
		writeJSON(w, object{"access_token": c.issue(), "token_type": "Bearer", "expires_in": 3600})
	default:
		w.WriteHeader(http.StatusUnauthorized)
		writeJSON(w, object{"error": "invalid_client"})
	}
}

// datedPath has no deployment for Responses.
var datedPath = regexp.MustCompile(`^/openai(?:/deployments/[^/]+(/chat/completions|/embeddings)|(/responses))$`)

func (c *Cloud) serveAzure(w http.ResponseWriter, r *http.Request, body []byte) {
	dated := datedPath.FindStringSubmatch(r.URL.Path)
	hasVersion := r.URL.Query().Has("api-version")
	switch {
	case !c.hasBearer(r, "Api-Key", "X-Api-Key"):
		unauthorized(w, r)
	case r.URL.Path == "/anthropic/v1/messages":
		relay(w, c.ask(r, "/v1/messages", body))
	case strings.HasPrefix(r.URL.Path, "/openai/v1/") && !hasVersion:
		relay(w, c.ask(r, strings.TrimPrefix(r.URL.Path, "/openai"), body))
	case dated != nil && hasVersion:
		relay(w, c.ask(r, "/v1"+dated[1]+dated[2], body))
	default:
		c.refuse(w, "no such resource: "+r.RequestURI)
	}
}
