package cloud

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/textfile"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/jsonx"
)

const (
	googleFileVariable = "GOOGLE_APPLICATION_CREDENTIALS"
	googleScope        = "https://www.googleapis.com/auth/cloud-platform"
)

func memberOf(file []byte, name string) string { return jsonx.Read(jsonx.Member(file, name)).String() }

// googleProject reads at most a file, so that loading a configuration asks no server.
func googleProject(s Settings, getenv func(string) string) (string, error) {
	// A fault in the variable's file is left for the sign-in to report.
	file, _ := readGoogleFile(cmp.Or(s.CredentialsFile, getenv(googleFileVariable)))
	if s.CredentialsFile != "" && file == nil {
		return "", &SettingError{"credentials_file", "must name a readable JSON file of Google's credentials"}
	}
	project := cmp.Or(s.Project, getenv("GOOGLE_CLOUD_PROJECT"), memberOf(file, "project_id"))
	if project == "" {
		return "", &SettingError{Problem: "needs a project, or GOOGLE_CLOUD_PROJECT to be set"}
	}
	return project, nil
}

// readGoogleFile leaves the path out of its error, since the credentials may have been written in its place.
func readGoogleFile(path string) ([]byte, error) {
	file, err := textfile.Read(path)
	if err != nil || memberOf(file, "type") == "" {
		return nil, errors.New("the file of Google's credentials cannot be read, or is not their JSON")
	}
	return file, nil
}

// googleCredential uses the file if there is one, and otherwise Google's application default credentials.
func googleCredential(file, quotaProject string) *exchange.Credential {
	return exchange.NewCredential(func(ctx context.Context) (exchange.Secret, error) {
		service := &tokenService{ctx: ctx}
		ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: service})
		found, err := findGoogleCredentials(ctx, file)
		if err != nil {
			return exchange.Secret{}, err
		}
		token, err := found.TokenSource.Token()
		if err != nil && service.down.Load() {
			return exchange.Secret{}, exchange.Interrupt{Ending: end.New(end.Unreachable, end.FromFinis), Err: err}
		}
		if err != nil {
			return exchange.Secret{}, err
		}
		billed := http.Header{}
		if project := cmp.Or(quotaProject, memberOf(found.JSON, "quota_project_id")); project != "" {
			billed.Set("X-Goog-User-Project", project)
		}
		secret := bearer(token.AccessToken, billed)
		secret.Expires = token.Expiry
		return secret, nil
	})
}

func findGoogleCredentials(ctx context.Context, path string) (*google.Credentials, error) {
	if path == "" {
		return google.FindDefaultCredentials(ctx, googleScope)
	}
	file, err := readGoogleFile(path)
	if err != nil {
		return nil, err
	}
	// The file is the operator's own, so it may be of any type.
	return google.CredentialsFromJSONWithType(ctx, file, google.CredentialsType(memberOf(file, "type")), googleScope)
}

// A tokenService carries one sign-in's requests. The library gives some of them no
// deadline, and its errors do not tell an outage, which passes, from bad credentials.
type tokenService struct {
	ctx  context.Context
	down atomic.Bool
}

func (s *tokenService) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := http.DefaultTransport.RoundTrip(req.WithContext(s.ctx))
	s.down.Store(err != nil || resp.StatusCode >= http.StatusInternalServerError)
	return resp, err
}
