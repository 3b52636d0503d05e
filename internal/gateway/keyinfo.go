package gateway

import (
	"cmp"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/provider/wire"
)

// keyInfo is what GET /v1/key tells a key of itself.
type keyInfo struct {
	accountInfo
	// ExpiresAt is null for never. It may be a team's.
	ExpiresAt *time.Time `json:"expires_at"`
	// Teams are those whose limits also bind the key, nearest first.
	Teams []accountInfo `json:"teams"`
}

type accountInfo struct {
	Name       string        `json:"name"`
	Budget     ledger.Budget `json:"budget"`
	Period     keys.Period   `json:"period"`
	Models     []string      `json:"models,omitempty"`
	RPM        int           `json:"rpm,omitzero"`
	TPM        int           `json:"tpm,omitzero"`
	Concurrent int           `json:"concurrent,omitzero"`
}

func (g *Gateway) describeKey(r *http.Request, key *keys.Key) ([]byte, *wire.Failure) {
	accounts := []*keys.Account{key}
	for team := key.Team(); team != nil; team = team.Team() {
		accounts = append(accounts, team)
	}
	budgets, err := g.opts.Records.Budgets(r.Context(), accounts...)
	all := make([]accountInfo, len(accounts))
	for i, b := range budgets {
		a := accounts[i]
		all[i] = accountInfo{a.Name, b, a.Period, a.Models, a.RPM, a.TPM, a.Concurrent}
	}
	info := keyInfo{accountInfo: all[0], Teams: all[1:]}
	if expiry := key.Expiry(); !expiry.IsZero() {
		info.ExpiresAt = &expiry
	}
	body, marshalErr := json.Marshal(info)
	if err := cmp.Or(err, marshalErr); err != nil {
		g.opts.Log.Error("cannot read a key's budget", "error", err)
		return nil, ownFailure(end.Error, end.InternalAccounting, "")
	}
	return body, nil
}
