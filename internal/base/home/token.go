package home

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"strings"

	"github.com/finis/finis/internal/base/textfile"
)

const (
	tokenFile        = "token"
	metricsTokenFile = "metrics-token"
)

// MetricsToken returns the token that reads /metrics and nothing else.
func (c *Claim) MetricsToken() (string, error) {
	return c.home.token(metricsTokenFile, "finis-metrics-")
}

// token returns the token in a file, and makes one if there is none.
func (h Home) token(file, prefix string) (string, error) {
	token, err := h.readToken(file)
	if err != nil || token != "" {
		return token, err
	}
	token = prefix + rand.Text()
	return token, h.WriteFile(file, []byte(token+"\n"))
}

// readToken returns nothing if there is no file. An editor may have saved it.
func (h Home) readToken(file string) (string, error) {
	data, err := textfile.Read(h.Path(file))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(data)), err
}
