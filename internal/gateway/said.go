package gateway

import (
	"slices"
	"sync"
	"time"

	"github.com/finis/finis/internal/billing/ledger"
)

// SaidLife is how long a provider's error message is kept.
const SaidLife = 15 * time.Minute

// maxSaid bounds the messages that are kept, each of which has at most 2,000 bytes.
const maxSaid = 4096

// Said is the message with which a provider failed one attempt. It has no secrets, but may quote the prompt, so it is
// only ever in memory, and only the owner may read it.
type Said struct {
	// Attempt counts from 1.
	Attempt  int    `json:"attempt"`
	Provider string `json:"provider"`
	Message  string `json:"message"`
}

type saidEntry struct {
	Said
	call    ledger.ID
	expires time.Time
}

// A SaidLog keeps the newest of those messages. Its zero value is ready, and a nil one keeps nothing.
type SaidLog struct {
	mu      sync.Mutex
	entries []saidEntry // oldest first; a timer runs while there are any
}

func (l *SaidLog) add(call ledger.ID, said Said) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.entries) == 0 {
		time.AfterFunc(SaidLife, l.forgetExpired)
	}
	if len(l.entries) == maxSaid {
		l.entries[0] = saidEntry{}
		l.entries = l.entries[1:]
	}
	l.entries = append(l.entries, saidEntry{said, call, time.Now().Add(SaidLife)})
}

func (l *SaidLog) forgetExpired() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.entries = slices.DeleteFunc(l.entries, func(e saidEntry) bool { return !now.Before(e.expires) })
	if len(l.entries) > 0 {
		time.AfterFunc(max(l.entries[0].expires.Sub(now), time.Second), l.forgetExpired)
	}
}

// Of returns what is still kept of a call's messages.
func (l *SaidLog) Of(call ledger.ID) (all []Said) {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		if e.call == call {
			all = append(all, e.Said)
		}
	}
	return all
}
