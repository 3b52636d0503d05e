package gateway

import (
	"bytes"
	"net/http"
	"strings"
	"time"

	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A request is what a caller sent.
type request struct {
	// Known before the body is read.
	http       *http.Request
	id         ledger.ID
	receivedAt time.Time
	key        *keys.Key
	dialect    wire.Dialect
	endpoint   wire.Endpoint

	// facts is set by scan, and lasts as long as the call.
	facts wire.Facts

	memory footprint

	// These are large, and are dropped as soon as no other route can be tried.
	body    *bufpool.Buffer
	inbound wire.Inbound
}

// sessionHeaders are where agents name their conversations.
var sessionHeaders = [...]string{"X-Claude-Code-Session-Id", "Session-Id", "X-Session-Id"}

// scan validates the body and gathers its facts.
func (r *request) scan() *wire.Failure {
	if failure := r.useDeployment(); failure != nil {
		return failure
	}
	return r.scanJSON(r.json())
}

// useDeployment puts the model that a path of Azure's names into a JSON body, which may name another or none.
func (r *request) useDeployment() *wire.Failure {
	name, body := r.endpoint.Model, r.json()
	if name == "" || r.dialect.Name() == llm.Gemini || !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return nil
	}
	old, wanted := jsonx.Member(body, "model"), jsonx.AppendString(nil, name)
	if bytes.Equal(old, wanted) || jsonx.Check(body) != nil {
		return nil //nolint:nilerr // the scan says what is wrong with it
	}
	size := len(body) + len(`"model":,`) + len(wanted)
	if failure := r.memory.add(bodyPart, int64(bufpool.Capacity(size))); failure != nil {
		return failure
	}
	patch := jsonx.NewPatch(body)
	patch.Set(body, "model", old, wanted)
	renamed := bufpool.Get(size)
	renamed.B = patch.Append(renamed.B)
	r.body.Release()
	r.body = renamed
	return r.memory.resize(bodyPart, int64(cap(renamed.B)))
}

// json returns the body without the byte order mark that JSON's standard lets a reader ignore.
func (r *request) json() []byte { return bytes.TrimPrefix(r.body.B, []byte("\ufeff")) }

func (r *request) scanJSON(body []byte) *wire.Failure {
	inbound, err := r.endpoint.Scan(r.dialect, r.http.Header.Get("Content-Type"), body)
	if err != nil {
		return asFailure(err)
	}
	recorded := r.facts.Previous // which a second scan, with a route's params, must not lose
	r.inbound = inbound
	r.facts = *inbound.Facts()
	if r.facts.Previous.ID == recorded.ID {
		r.facts.Previous = recorded
	}
	r.facts.Size = int64(len(body))
	r.facts.Stream = r.facts.Stream && r.endpoint.Op != wire.Count
	for _, name := range sessionHeaders {
		if id := r.http.Header[name]; len(id) > 0 {
			r.facts.Session([]byte(id[0]))
		}
	}
	return nil
}

// parse decodes the whole request. It leases the memory for that and for
// writing it anew, which the caller gives back by resizing the attempt's part.
func (r *request) parse() (*wire.Parsed, error) {
	if failure := r.memory.add(attemptPart, decodedSize(r.json())); failure != nil {
		return nil, failure
	}
	parsed, err := r.inbound.Parse()
	if err != nil {
		return nil, err
	}
	translate.Unseal(&parsed.Request)
	return parsed, nil
}

// release gives up the body, and all that refers to it. It may be called again.
func (r *request) release() {
	r.body.Release()
	r.body = nil
	r.inbound = nil
	r.memory.drop(bodyPart, attemptPart)
}

// describe puts what the scan found in the call's record.
func (r *request) describe(record *ledger.Call, table *route.Table) {
	if isModelName(table, r.facts.Model) {
		record.Model = r.facts.Model
	}
	r.attribute(record)
	record.Stream = r.facts.Stream
	record.Side = r.key.Agent != "" && r.isSideCall()
}

// isSideCall tells an agent's titles, compactions and counts from its main loop.
func (r *request) isSideCall() bool {
	if codex := r.http.Header.Get("X-Codex-Turn-Metadata"); strings.Contains(codex, `"request_kind"`) {
		return !strings.Contains(codex, `"request_kind":"turn"`)
	}
	return r.endpoint.Op != wire.Generate || !r.facts.Tools
}

// conversation identifies the calls that share a provider's cache. Two keys never share one.
func (r *request) conversation() route.Conversation {
	conversation := route.Conversation{Size: r.facts.Size}
	if id := r.facts.Conversation(); id != 0 {
		conversation.ID = uint64(r.key.ID)<<32 | uint64(id)
	}
	return conversation
}

// isModelName keeps a prompt in the wrong member out of the ledger. The operator's own names may be any text.
func isModelName(table *route.Table, s string) bool {
	isPlain := len(s) <= 200 && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
	return isPlain || table.Lists(s)
}
