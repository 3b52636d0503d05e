package gateway

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/internal/billing/ledger"
)

// With these a caller of any dialect can name a call's user and session. Like Finis-Tags, they stay in finis.
const (
	headerUser    = "Finis-User"
	headerSession = "Finis-Session"
)

// attribute puts the user and the session that the request names in its record.
func (r *request) attribute(record *ledger.Call) {
	user, sessionInUser := splitUser(r.facts.User)
	header := r.http.Header
	session := cmp.Or(firstHeader(header, headerSession), firstHeader(header, sessionHeaders[:]...),
		r.facts.SessionID, sessionInUser)
	record.User = ledger.Label(cmp.Or(firstHeader(header, headerUser), user))
	record.Session = ledger.Label(session)
}

func firstHeader(header http.Header, names ...string) string {
	for _, name := range names {
		if values := header[name]; len(values) > 0 && values[0] != "" {
			return values[0]
		}
	}
	return ""
}

// splitUser takes apart the JSON that Claude Code sends as its user. Whole, it would make each session another user.
func splitUser(id string) (user, session string) {
	if !strings.HasPrefix(id, "{") {
		return id, ""
	}
	var ids struct {
		Account string `json:"account_uuid"`
		Session string `json:"session_id"`
	}
	if json.Unmarshal([]byte(id), &ids) != nil || ids.Session == "" {
		return id, ""
	}
	return ids.Account, ids.Session
}
