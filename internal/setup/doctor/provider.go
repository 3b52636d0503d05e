package doctor

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/provider/exchange"
)

// Provider checks a provider's address and key, by a request that costs nothing.
// variable is where the key came from, if there is one.
func Provider(ctx context.Context, p exchange.Provider, variable string) Finding {
	f := Finding{Check: "provider", Name: p.Name}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if p.Cloud != "" {
		return inCloud(ctx, p, variable)
	}
	a := probe(ctx, p)
	hasKey := p.Key != "" || p.Credential != nil
	if unread, ok := errors.AsType[*exchange.CredentialError](a.err); ok {
		return f.Found(Failed, "%v", unread).Mend("see that %s gives the key", variable)
	}
	switch refused := a.refusesKey(); {
	case a.err != nil:
		return f.Found(Failed, "cannot reach %s: %s", a.host, cause(a.err)).
			Mend("check its base_url, that it is up, and any proxy or firewall between")
	case refused && !hasKey:
		return f.Found(Failed, "%s wants a key (%d)", a.host, a.status).
			Mend("name the variable that holds one in api_key_env")
	case refused:
		return f.Found(Failed, "%s refuses the key (%d)", a.host, a.status).
			Mend("put a valid key in %s, and restart the daemon", variable)
	case a.status == http.StatusPaymentRequired:
		return f.Found(Failed, "%s wants payment (402)", a.host).Mend("add credit to the account")
	case a.status == http.StatusForbidden:
		return f.Found(Warning, "%s does not let this key list models (403)", a.host).
			Mend("a restricted key may still make calls; if not, check its rights and your region")
	case a.status == http.StatusTooManyRequests || a.status >= 500:
		return f.Found(Warning, "%s answers %d, so the key was not checked", a.host, a.status).Mend("try again later")
	case a.status != http.StatusOK || a.body.Kind() != '{' && a.body.Kind() != '[':
		return f.Found(Warning, "%s gives no list of models (%d), so the key was not checked", a.host, a.status).
			Mend("if calls fail too, check its base_url and dialect")
	case !hasKey:
		return f.Found(OK, "%s answers", a.host)
	}
	// Some servers list their models to anyone, which proves nothing of the key.
	p.Key = ""
	p.Credential = nil
	if probe(ctx, p).status == http.StatusOK {
		return f.Found(Warning, "%s answers with or without a key, so the one in %s was not checked", a.host, variable)
	}
	return f.Found(OK, "%s takes the key in %s", a.host, variable)
}

type answer struct {
	host   string
	status int
	body   jsontext.Value // its beginning
	err    error
}

// refusesKey knows that Google and xAI say so with a 400.
func (a answer) refusesKey() bool {
	return a.status == http.StatusUnauthorized ||
		a.status == http.StatusBadRequest &&
			bytes.Contains(bytes.ReplaceAll(bytes.ToLower(a.body), []byte("_"), []byte(" ")), []byte("api key"))
}

func probe(ctx context.Context, p exchange.Provider) (a answer) {
	u, err := exchange.NewUpstream(p)
	if err != nil {
		return answer{host: p.Name, err: err}
	}
	a.host = u.Host()
	res, err := u.Probe(ctx)
	a.err = err
	if err == nil {
		defer res.Body.Close()
		a.status = res.StatusCode
		a.body, _ = io.ReadAll(io.LimitReader(res.Body, 4<<10)) // the status is enough without it
	}
	return a
}

// cause leaves out errors that could quote the server.
func cause(err error) string {
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return e.Err.Error()
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not trusted"
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer in " + checkTimeout.String()
	}
	return "what came back was not HTTP, or not of the base URL's scheme"
}
