package telemetry

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// A Collector is where spans go, by OTLP over HTTP.
type Collector struct {
	URL *url.URL

	header    http.Header
	gzip      bool
	timeout   time.Duration
	transport http.RoundTripper
}

// otlpSettings reads the exporter's variables, of which the one for traces wins.
type otlpSettings func(string) string

func (getenv otlpSettings) get(setting string) (value, variable string) {
	for _, variable = range []string{"OTEL_EXPORTER_OTLP_TRACES_" + setting, "OTEL_EXPORTER_OTLP_" + setting} {
		if value = strings.TrimSpace(getenv(variable)); value != "" {
			break
		}
	}
	return value, variable
}

// FindCollector reads the standard OTEL_* variables. It returns nil if they ask
// for no traces. An error names a variable, and never its value.
func FindCollector(getenv func(string) string) (*Collector, error) {
	settings := otlpSettings(getenv)
	endpoint, variable := settings.get("ENDPOINT")
	switch exporters := strings.ToLower(strings.ReplaceAll(getenv("OTEL_TRACES_EXPORTER"), " ", "")); {
	case strings.EqualFold(strings.TrimSpace(getenv("OTEL_SDK_DISABLED")), "true"), exporters == "none", exporters == "" && endpoint == "":
		return nil, nil
	case exporters != "" && !slices.Contains(strings.Split(exporters, ","), "otlp"):
		return nil, errors.New("OTEL_TRACES_EXPORTER must be otlp or none")
	}
	if protocol, variable := settings.get("PROTOCOL"); protocol != "" && !strings.EqualFold(protocol, "http/protobuf") {
		return nil, fmt.Errorf("%s must be http/protobuf, which collectors take on port 4318", variable)
	}
	to, err := url.Parse(cmp.Or(endpoint, "http://localhost:4318"))
	if err != nil || to.Host == "" || to.Scheme != "http" && to.Scheme != "https" {
		return nil, fmt.Errorf("%s must begin with http:// or https:// and a host", variable)
	}
	if to.Path = cmp.Or(to.Path, "/"); !strings.Contains(variable, "TRACES") {
		to = to.JoinPath("v1/traces")
	}
	c := &Collector{URL: to, header: http.Header{}, timeout: 10 * time.Second}
	if err := cmp.Or(c.readHeaders(settings), c.readSending(settings), c.readTLS(settings)); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Collector) readHeaders(settings otlpSettings) error {
	list, variable := settings.get("HEADERS")
	for pair := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		name, escaped, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if name = strings.TrimSpace(name); !ok || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("%s must be name=value pairs with commas between, and a %% written %%25", variable)
		}
		c.header.Set(name, value)
	}
	c.header.Set("Content-Type", "application/x-protobuf")
	c.header.Set("User-Agent", "finis")
	return nil
}

func (c *Collector) readSending(settings otlpSettings) error {
	switch compression, variable := settings.get("COMPRESSION"); strings.ToLower(compression) {
	case "", "none":
	case "gzip":
		c.gzip = true
		c.header.Set("Content-Encoding", "gzip")
	default:
		return fmt.Errorf("%s must be gzip or none", variable)
	}
	if text, variable := settings.get("TIMEOUT"); text != "" {
		ms, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return fmt.Errorf("%s must be a number of milliseconds", variable)
		}
		c.timeout = time.Duration(ms) * time.Millisecond
	}
	return nil
}

func (c *Collector) readTLS(settings otlpSettings) error {
	config := &tls.Config{}
	c.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true}
	if file, variable := settings.get("CERTIFICATE"); file != "" {
		pem, err := os.ReadFile(file)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s must name a readable file of PEM certificates", variable)
		}
	}
	cert, certVariable := settings.get("CLIENT_CERTIFICATE")
	key, keyVariable := settings.get("CLIENT_KEY")
	if cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("%s and %s must name a PEM certificate and its key", certVariable, keyVariable)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}
