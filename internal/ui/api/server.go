package api

import (
	"bufio"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/control"
)

const jsonType = "application/json"

// Handler serves s under [Prefix]. Put it behind [Guard].
func Handler(s *control.Service) http.Handler {
	mux := http.NewServeMux()
	type handler = func(http.ResponseWriter, *http.Request, *control.Service, control.Principal) error
	handle := func(pattern string, serve handler) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			p, err := s.Authenticate(r.Context(), Bearer(r))
			if err == nil {
				err = serve(w, r, s, p)
			}
			if err != nil {
				writeError(w, err)
			}
		})
	}
	for _, e := range endpoints {
		handle(e.describe().method+" "+Prefix+e.describe().path, e.serve)
	}
	handle(
		"GET "+Prefix+"/openapi.json",
		func(w http.ResponseWriter, _ *http.Request, _ *control.Service, _ control.Principal) error {
			doc, err := OpenAPI()
			if err != nil {
				return err
			}
			writeJSON(w, http.StatusOK, jsontext.Value(doc))
			return nil
		},
	)
	handle("/", func(http.ResponseWriter, *http.Request, *control.Service, control.Principal) error {
		return control.Errorf(control.NotFound, "%s; %s/openapi.json lists them", noSuchOperation, Prefix)
	})
	return mux
}

// Bearer returns the token that a request brings, if any.
func Bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Guard keeps other sites' pages from next. It refuses an Origin that is not
// the daemon's own, and a Host that a stranger's DNS could have pointed here:
// any but localhost, an address, or one of hosts, in which * stands for any text.
func Guard(hosts []string, next http.Handler) http.Handler {
	hosts = append([]string{"localhost"}, hosts...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case !knownHost(hosts, r.Host):
			writeError(
				w,
				control.Errorf(
					control.Forbidden,
					"finis does not go by this host name; add it to `hosts` in the configuration",
				),
			)
		case origin != "" && !strings.EqualFold(origin, "http://"+r.Host) &&
			!strings.EqualFold(origin, "https://"+r.Host):
			writeError(w, control.Errorf(control.Forbidden, "requests from other sites are refused"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func knownHost(hosts []string, host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	return slices.ContainsFunc(hosts, func(pattern string) bool {
		ok, _ := path.Match(strings.ToLower(pattern), name)
		return ok
	})
}

// A failure is the body of every answer that is not 200.
type failure struct {
	Error control.Error `json:"error"`
}

func writeError(w http.ResponseWriter, err error) {
	e := control.AsError(err)
	if e.Kind == control.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, Status(e.Kind), failure{*e})
}

// Status is the HTTP status for a kind of error.
func Status(kind control.Kind) int {
	switch kind {
	case control.Invalid:
		return http.StatusBadRequest
	case control.Unauthenticated:
		return http.StatusUnauthorized
	case control.Forbidden:
		return http.StatusForbidden
	case control.NotFound:
		return http.StatusNotFound
	case control.Conflict:
		return http.StatusConflict
	case control.TooLarge:
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusInternalServerError
}

func setHeaders(w http.ResponseWriter, mediaType string) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

var jsonOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

func encode(v any) ([]byte, error) { return json.Marshal(v, jsonOptions) }

// writeJSON sends as it encodes, so that the caller decodes a long list meanwhile.
func writeJSON(w http.ResponseWriter, status int, v any) {
	setHeaders(w, jsonType)
	w.WriteHeader(status)
	out := bufio.NewWriterSize(w, 16<<10)
	if json.MarshalWrite(out, v, jsonOptions) != nil {
		panic(http.ErrAbortHandler) // half an answer must not pass for a whole one
	}
	_ = out.WriteByte('\n')
	_ = out.Flush() // the caller may have gone
}

// noSuchOperation begins every version's answer to an unknown path.
const noSuchOperation = "no such operation"
