package wire

import (
	"bytes"
	"errors"
	"iter"
	"slices"

	"github.com/go-faster/jx"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
)

const maxMembers = 256

// Members ranges over an object whose members decide what a call costs. Each
// must have one meaning, or finis could price one model while the provider runs
// another, so a name that repeats, even in another case or with other
// underscores, ends the loop and sets *failure. So does such another spelling of
// a priced name, which finis would pass over and a lenient server would obey.
func Members(r *jsonx.Reader, priced []string, failure *error) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { members(r, priced, failure, yield) }
}

func members(r *jsonx.Reader, priced []string, failure *error, yield func([]byte) bool) {
	if kind := r.Kind(); kind != jx.Object && kind != jx.Null && kind != jx.Invalid {
		*failure = Malformed("", "a JSON object was expected")
	}
	var room [24][]byte
	seen := room[:0]
	for name := range r.Object() {
		for _, earlier := range seen {
			if sameName(earlier, name) {
				*failure = Malformed(SafeToken(name), "this member appears twice")
				return
			}
		}
		i := slices.IndexFunc(priced, func(p string) bool { return sameName([]byte(p), name) })
		if i >= 0 && !slices.Contains(priced, string(name)) {
			*failure = Malformed(priced[i], "this member's name is spelt another way")
			return
		}
		seen = append(seen, name)
		if len(seen) > maxMembers {
			*failure = Malformed("", "the object has more than 256 members")
			return
		}
		if !yield(name) {
			return
		}
	}
}

func sameName(a, b []byte) bool {
	if bytes.EqualFold(a, b) { // as encoding/json matches, to which the Kelvin sign is a K
		return true
	}
	for {
		for len(a) > 0 && a[0] == '_' {
			a = a[1:]
		}
		for len(b) > 0 && b[0] == '_' {
			b = b[1:]
		}
		if len(a) == 0 || len(b) == 0 || a[0]|0x20 != b[0]|0x20 {
			return len(a)+len(b) == 0
		}
		a = a[1:]
		b = b[1:]
	}
}

// Syntax finishes the reading of a request, and turns invalid JSON into a [*Failure].
func Syntax(r *jsonx.Reader) error {
	switch err := r.End(); {
	case err == nil:
		return nil
	case errors.Is(err, jsonx.ErrTooDeep):
		f := Refuse(end.RequestTooDeep, "", "JSON may nest at most 10000 deep")
		f.Ending.Limit = jsonx.MaxDepth
		return f
	case errors.Is(err, jsonx.ErrTruncated):
		return Malformed("", "the body's JSON ends too early")
	default:
		return Malformed("", "the body is not valid JSON")
	}
}

// Strict is [Syntax], and also refuses a member that had the wrong type.
func Strict(r *jsonx.Reader) error {
	if err := Syntax(r); err != nil {
		return err
	}
	if name, found := r.Mismatch(); found {
		return Malformed(SafeToken([]byte(name)), "this member has the wrong type")
	}
	return nil
}
