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
)

var (
	token     = regexp.MustCompile(`[\w*+/=.~-]+`)
	keyShaped = regexp.MustCompile(`^(sk|xai|gsk|pk|rk)[-_].{8,}|^AIza.{8,}|\w\*{3,}|\*{3,}\w`)
)

// redact keeps the provider's secrets out of the result, and its prose too
// unless that is to be relayed.
func (u *Upstream) redact(res *Result) {
	if res.Fault == nil {
		return
	}
	e := &res.Ending
	for _, word := range [...]*string{&e.Native, &e.Param} {
		if u.leaks(*word, 2*secretPiece) {
			*word = ""
		}
	}
	*e = e.Fill()
	if u.RelayErrorText {
		res.Relayed = u.scrub(res.Fault.Message)
	}
	res.Fault.Message = ""
}

func (u *Upstream) scrub(message string) string {
	message = token.ReplaceAllStringFunc(message, func(t string) string {
		if u.leaks(t, secretPiece) || keyShaped.MatchString(t) {
			return "[secret]"
		}
		return t
	})
	message = strings.ToValidUTF8(message[:min(len(message), maxRelayed)], "")
	return strings.Join(strings.FieldsFunc(message, unicode.IsControl), " ")
}

// leaks reports whether text holds a whole secret, or n bytes in a row of one.
func (u *Upstream) leaks(text string, n int) bool {
	shares := func(secret string) bool {
		n := min(n, len(secret))
		for i := 0; n >= 4 && i+n <= len(secret); i++ {
			if strings.Contains(text, secret[i:i+n]) {
				return true
			}
		}
		return false
	}
	for _, values := range u.Header {
		for _, v := range values {
			if len(v) >= secretPiece && shares(v) {
				return true
			}
		}
	}
	return shares(u.Key)
}
