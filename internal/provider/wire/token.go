package wire

import (
	"regexp"
	"strings"
)

// SafeToken returns b if it has the shape of a machine value or a parameter's path,
// and otherwise nothing. It is the gate through which a provider's or a caller's
// bytes enter an ending or a note, which must stay free of content.
func SafeToken(b []byte) string {
	if len(b) > 128 {
		return ""
	}
	for _, c := range b {
		if !isNameByte(c) && strings.IndexByte(".:[]$", c) < 0 {
			return ""
		}
	}
	return string(b)
}

// IsName reports whether s is 1 to most letters, digits, underscores and hyphens.
func IsName(s string, most int) bool {
	for i := range len(s) {
		if !isNameByte(s[i]) {
			return false
		}
	}
	return s != "" && len(s) <= most
}

func isNameByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '-'
}

var versionSuffix = regexp.MustCompile(`/v\d+[a-z]*\d*$`)

// Root splits a base URL into what precedes its version, such as "/v1" or
// "/v1beta", and the version, which may be empty. A repeated version and
// trailing slashes are forgiven.
func Root(base string) (root, version string) {
	root = strings.TrimRight(base, "/")
	for {
		at := versionSuffix.FindStringIndex(root)
		if at == nil || strings.HasSuffix(root[:at[0]], ":/") {
			return root, version
		}
		root, version = strings.TrimRight(root[:at[0]], "/"), root[at[0]:]
	}
}
