package exchange

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
)

func TestAKeyIsReadOnceAndAgainAfterA401(t *testing.T) {
	var stored, accepted atomic.Value
	var reads, requests atomic.Int64
	srv := tlstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if sent := r.Header.Get("Authorization"); sent != "Bearer "+accepted.Load().(string) {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":{"message":"wrong key: %s"}}`, sent)
			return
		}
		answerWholeBody(w, r)
	}))
	u := open(
		t,
		Provider{BaseURL: srv.URL, RelayErrorText: true, Credential: RereadKey(func(context.Context) (string, error) {
			reads.Add(1)
			return stored.Load().(string) + "\r\n", nil
		})},
	)
	for _, step := range []struct {
		name, stored, accepted string
		want                   end.Reason
		reads, requests        int64
	}{
		{"the first call", "first-secret", "first-secret", end.EndTurn, 1, 1},
		{"the next call", "first-secret", "first-secret", end.EndTurn, 0, 1},
		{"a rotated key", "second-secret", "second-secret", end.EndTurn, 1, 2},
		{"a revoked key", "second-secret", "third-secret", end.Auth, 1, 1},
		{"a key that was put right", "third-secret", "third-secret", end.EndTurn, 1, 2},
	} {
		t.Run(step.name, func(t *testing.T) {
			stored.Store(step.stored)
			accepted.Store(step.accepted)
			reads.Store(0)
			requests.Store(0)
			res := post(t, u, 100<<10)
			if res.Ending.Reason != step.want || reads.Load() != step.reads || requests.Load() != step.requests {
				t.Errorf("%v after %d reads and %d requests", res.Ending, reads.Load(), requests.Load())
			}
			if step.want == end.Auth && res.Relayed != "wrong key: Bearer [secret]" {
				t.Errorf("relayed %q", res.Relayed)
			}
		})
	}
}

func TestNothingIsSentWithoutASecret(t *testing.T) {
	srv := tlstest.Start(t, http.HandlerFunc(answerWholeBody))
	failing := RereadKey(func(context.Context) (string, error) { return "", errors.New("the vault is sealed") })
	res := post(t, open(t, Provider{BaseURL: srv.URL, Credential: failing}), 1)
	if res.Ending.Code != end.NoCredentials || res.Usage.Source != llm.Absent || srv.Connections() != 0 {
		t.Errorf("got %v with %v, on %d connections", res.Ending, res.Usage, srv.Connections())
	}
	if !strings.Contains(fmt.Sprint(res.Err), "the vault is sealed") || res.Said != res.Err.Error() {
		t.Errorf("the cause is %v", res.Err)
	}
}

func TestATokenIsFetchedOnceAndRenewedAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches atomic.Int64
		var down atomic.Bool
		c := NewCredential(func(context.Context) (Secret, error) {
			time.Sleep(time.Second)
			if down.Load() {
				return Secret{}, errors.New("down")
			}
			return Secret{Values: []string{fmt.Sprint(fetches.Add(1))}, Expires: time.Now().Add(time.Hour)}, nil
		})
		expect := func(want string, wait time.Duration) {
			began := time.Now()
			got := "an error"
			if secret, err := c.get(t.Context()); err == nil {
				got = secret.Values[0]
			}
			if got != want || time.Since(began) != wait {
				t.Errorf("got %s after %s, want %s after %s", got, time.Since(began), want, wait)
			}
		}
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() { expect("1", time.Second) })
		}
		wg.Wait()

		time.Sleep(56 * time.Minute)
		expect("1", 0) // no call waits for the renewal
		time.Sleep(2 * time.Second)
		expect("2", 0)

		down.Store(true)
		time.Sleep(56 * time.Minute)
		expect("2", 0) // a renewal that fails leaves the token that still works
		time.Sleep(time.Minute)
		expect("2", 0)
		time.Sleep(3 * time.Minute)
		expect("an error", time.Second)
	})
}
