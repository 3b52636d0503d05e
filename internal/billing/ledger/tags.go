package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/internal/billing/keys"
)

// Tags are the names and values that a caller attaches to a call.
type Tags map[string]string

// Bounds on what a caller can make the ledger store.
const (
	MaxTags     = 10
	MaxTagName  = 64
	MaxTagValue = 128
)

// ParseTags reads lists such as "project=atlas, env=ci". Names are put in lower
// case. It returns nil if there are no tags. An error quotes no value.
func ParseTags(lists ...string) (Tags, error) {
	var tags Tags
	for _, list := range lists {
		for pair := range strings.SplitSeq(list, ",") {
			if strings.TrimSpace(pair) == "" {
				continue
			}
			name, value, err := ParseTag(pair)
			if err != nil {
				return nil, err
			}
			if earlier, ok := tags[name]; ok && earlier != value {
				return nil, fmt.Errorf("the tag %s has two values", name)
			}
			if tags == nil {
				tags = Tags{}
			}
			tags[name] = value
			if len(tags) > MaxTags {
				return nil, fmt.Errorf("a call can have at most %d tags", MaxTags)
			}
		}
	}
	return tags, nil
}

// ParseTag reads one NAME=VALUE.
func ParseTag(pair string) (name, value string, err error) {
	name, value, found := strings.Cut(pair, "=")
	if !found {
		return "", "", errors.New("write each tag as NAME=VALUE, with commas between them")
	}
	name, err = ParseTagName(name)
	if err != nil {
		return "", "", err
	}
	value = strings.TrimSpace(value)
	if value == "" || len(value) > MaxTagValue || !isPrintable(value) {
		return "", "", fmt.Errorf("the value of the tag %s must be 1 to %d bytes of printable text", name, MaxTagValue)
	}
	return name, value, nil
}

// ParseTagName returns a tag's name in lower case.
func ParseTagName(name string) (string, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	isForeign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && !strings.ContainsRune("_-./", r)
	}
	if name == "" || len(name) > MaxTagName || strings.ContainsFunc(name, isForeign) {
		return "", fmt.Errorf("a tag's name is 1 to %d letters, digits or any of _-./", MaxTagName)
	}
	return name, nil
}

// Label returns a user or a session as it is recorded. One that could not be a
// tag's value, or is a key's secret, is recorded as its hash, which still tells it from the others.
func Label(s string) string {
	if len(s) <= MaxTagValue && isPrintable(s) && !keys.IsSecret(s) {
		return s
	}
	sum := sha256.Sum256([]byte(s))
	return "sha256:" + hex.EncodeToString(sum[:16])
}

func isPrintable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// Encode returns t as it is stored: a JSON object in order of names with no
// spaces, or nothing for no tags. Equal tags have equal text.
func (t Tags) Encode() string {
	if len(t) == 0 {
		return ""
	}
	text, err := json.Marshal(map[string]string(t), json.Deterministic(true))
	if err != nil { // only text that is not UTF-8, which ParseTag refuses
		return ""
	}
	return string(text)
}

// DecodeTags reads what [Tags.Encode] wrote.
func DecodeTags(text string) (Tags, error) {
	if text == "" {
		return nil, nil
	}
	var tags Tags
	if err := json.Unmarshal([]byte(text), &tags); err != nil {
		return nil, fmt.Errorf("%w: %w", errCorrupt, err)
	}
	return tags, nil
}
