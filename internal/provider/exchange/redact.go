package exchange

import (
	"regexp"
	"strings"
	"unicode"
)

const (
	maxRelayed = 2000
	// secretPiece is the shortest piece of a secret that counts as a leak.
	// Providers echo a key's first and last characters.
	secretPiece = 8
	// shortestSecret leaves out a placeholder, such as "x", that any text would hold.
	shortestSecret = 4
)

var (
	token     = regexp.MustCompile(`[\w*+/=.~-]+`)
	keyShaped = regexp.MustCompile(`^(sk|xai|gsk|pk|rk)[-_].{8,}|^AIza.{8,}|\w\*{3,}|\*{3,}\w`)
)

// redact keeps the provider's secrets out of the result, and its prose out of the ending.
func (x *exchange) redact() {
	res := &x.result
	if res.Fault == nil {
		return
	}
	known := x.secrets()
	e := &res.Ending
	for _, word := range [...]*string{&e.Native, &e.Param} {
		if known.leakIn(*word, 2*secretPiece) {
			*word = ""
		}
	}
	*e = e.Fill()
	res.Said = known.scrub(res.Fault.Message)
	if x.upstream.RelayErrorText {
		res.Relayed = res.Said
	}
	res.Fault.Message = ""
}

// secrets are the values that went with a request, and that a provider might echo.
type secrets []string

func (x *exchange) secrets() secrets {
	known := secrets{x.upstream.Key}
	if x.secret != nil {
		known = append(known, x.secret.Values...)
	}
	for _, values := range x.upstream.Header {
		for _, v := range values {
			if len(v) >= secretPiece {
				known = append(known, v)
			}
		}
	}
	return known
}

func (s secrets) scrub(message string) string {
	// Twice what is kept, so that a secret is not cut to a piece that goes unnoticed.
	message = message[:min(len(message), 2*maxRelayed)]
	message = token.ReplaceAllStringFunc(message, func(t string) string {
		if s.leakIn(t, secretPiece) || keyShaped.MatchString(t) {
			return "[secret]"
		}
		return t
	})
	message = strings.ToValidUTF8(message[:min(len(message), maxRelayed)], "")
	return strings.Join(strings.FieldsFunc(message, unicode.IsControl), " ")
}

// leakIn reports whether text holds a whole secret, or n bytes in a row of one.
func (s secrets) leakIn(text string, n int) bool {
	for _, secret := range s {
		if len(secret) < shortestSecret {
			continue
		}
		length := min(n, len(secret))
		for i := range len(secret) - length + 1 {
			if strings.Contains(text, secret[i:i+length]) {
				return true
			}
		}
	}
	return false
}
