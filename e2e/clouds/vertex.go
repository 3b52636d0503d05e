package clouds

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// Project is the Vertex stand-in's.
const Project = "acme"

var accountKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// Vertex starts a stand-in. It trades a service account's signed assertion for a token.
func Vertex(t testing.TB, model http.Handler) *Cloud {
	key, err := accountKey()
	if err != nil {
		t.Fatal(err)
	}
	c := start(t, model, func(c *Cloud, w http.ResponseWriter, _ *http.Request, body []byte) {
		if !isAssertion(body, &key.PublicKey) {
			w.WriteHeader(http.StatusBadRequest)
			writeJSON(w, object{"error": "invalid_grant"})
			return
		}
		writeJSON(w, object{"access_token": c.issue(), "token_type": "Bearer", "expires_in": 3600})
	}, (*Cloud).serveVertex)

	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	file := filepath.Join(t.TempDir(), "account.json")
	account := object{
		"type": "service_account", "project_id": Project, "client_email": "finis@acme.invalid",
		"private_key": string(private), "token_uri": c.URL + "/sign-in",
	}
	if err := os.WriteFile(file, marshal(account), 0o600); err != nil {
		t.Fatal(err)
	}
	c.Env = append(c.Env, "GOOGLE_APPLICATION_CREDENTIALS="+file)
	return c
}

func isAssertion(form []byte, key *rsa.PublicKey) bool {
	values, _ := url.ParseQuery(string(form)) // what is left holds no assertion
	parts := strings.Split(values.Get("assertion"), ".")
	if len(parts) != 3 {
		return false
	}
	claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	sum := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	signed := rsa.VerifyPKCS1v15(key, crypto.SHA256, sum[:], signature) == nil
	return signed && strings.Contains(string(claims), "https://www.googleapis.com/auth/cloud-platform")
}

var vertexPath = regexp.MustCompile(
	`^/(?:v1|v1beta1)(?:/projects/([^/]+)/locations/[^/]+)?/publishers/(\w+)/models/([^/]+):(\w+)$`)

func (c *Cloud) serveVertex(w http.ResponseWriter, r *http.Request, body []byte) {
	path := vertexPath.FindStringSubmatch(r.URL.Path)
	switch {
	case !c.hasBearer(r, "X-Goog-Api-Key"):
		unauthorized(w, r)
	case path == nil:
		http.NotFound(w, r)
	case path[1] != Project && path[1] != "":
		w.WriteHeader(http.StatusForbidden)
		writeJSON(w, object{"error": object{"code": 403, "status": "PERMISSION_DENIED"}})
	case path[2] == "anthropic":
		c.rawPredict(w, r, path[3], path[4], body)
	case path[4] == "predict":
		vector := object{"values": []float64{0.25, 0.5}, "statistics": object{"token_count": 3}}
		writeJSON(w, object{"predictions": []object{{"embeddings": vector}}})
	default:
		relay(w, c.ask(r, "/v1beta/models/"+path[3]+":"+path[4]+"?"+r.URL.RawQuery, body))
	}
}

func (c *Cloud) rawPredict(w http.ResponseWriter, r *http.Request, model, verb string, body []byte) {
	betas := strings.FieldsFunc(r.Header.Get("Anthropic-Beta"), func(c rune) bool { return c == ',' })
	extra := "stream"
	if model == "count-tokens" {
		extra = "model"
	}
	fields, err := openClaude(body, "vertex-2023-10-16", betas, extra)
	switch {
	case err != nil:
		c.refuse(w, err.Error())
	case model == "count-tokens":
		writeJSON(w, object{"input_tokens": 18})
	case (verb == "streamRawPredict") != (string(fields["stream"]) == "true"):
		c.refuse(w, "stream does not go with "+verb)
	default:
		fields["model"] = marshal(model)
		relay(w, c.ask(r, "/v1/messages", marshal(fields)))
	}
}
