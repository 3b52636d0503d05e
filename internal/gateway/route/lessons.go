package route

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

const (
	// lessonLife is short enough that a provider which gains a feature is soon asked for it again. Learning a
	// lesson anew costs one rejected request, which is free.
	lessonLife = time.Hour
	// Past these, the oldest lesson is forgotten. One key can push out only its own.
	maxLessonsOfKey   = 32
	maxLessonsOfRoute = 1024
)

// A Case says whose request a lesson was learnt from, and what that asked for.
type Case struct {
	// KeyID is zero for a lesson about something that finis itself wrote, which holds for every key.
	KeyID    int64
	KeyName  string
	Settings wire.Settings
}

type lesson struct {
	remedy  wire.Remedy
	from    Case
	expires time.Time
}

func (l *lesson) holdsFor(c *Case, now time.Time) bool {
	sameKey := l.from.KeyID == 0 || l.from.KeyID == c.KeyID
	sameValues := l.remedy.Scope == wire.AnyRequest || l.from.Settings == c.Settings
	return sameKey && sameValues && now.Before(l.expires)
}

// lessons are the remedies that have worked on one route, oldest first. The list is replaced and never changed, so
// that a call reads it without a lock.
type lessons struct {
	mu   sync.Mutex // held to replace the list
	list atomic.Pointer[[]lesson]
}

func (ls *lessons) all() []lesson {
	if list := ls.list.Load(); list != nil {
		return *list
	}
	return nil
}

// Learn remembers a remedy after which the route took a request that it had rejected.
func (r *Route) Learn(remedy wire.Remedy, from Case, now time.Time) {
	if remedy.Scope == wire.ThisCall {
		return
	}
	ls := &r.health.lessons
	ls.mu.Lock()
	defer ls.mu.Unlock()
	kept := []lesson{{remedy, from, now.Add(lessonLife)}}
	ofKey := 1
	for _, l := range slices.Backward(ls.all()) {
		sameKey := l.from.KeyID == from.KeyID
		repeated := sameKey && l.holdsFor(&from, now) && l.remedy.Equal(&remedy) // calls that ran together
		if repeated || !now.Before(l.expires) || sameKey && ofKey == maxLessonsOfKey || len(kept) == maxLessonsOfRoute {
			continue
		}
		if sameKey {
			ofKey++
		}
		kept = append(kept, l)
	}
	slices.Reverse(kept)
	ls.list.Store(&kept)
}

// For returns the route as one call is to use it: in the caller's dialect if the provider speaks that too, and with
// what has been learnt for such a call.
func (r *Route) For(caller llm.Dialect, c *Case, now time.Time) *Route {
	fitted := r
	if caller == llm.Chat && r.chatTwin != nil {
		fitted = new(*r)
		fitted.Upstream = r.chatTwin
		fitted.usual = r.Upstream
	}
	all := r.health.lessons.all()
	for i := range all {
		if all[i].holdsFor(c, now) {
			fitted = fitted.With(&all[i].remedy)
		}
	}
	return fitted
}

// With returns a copy of the route with a remedy applied.
func (r *Route) With(remedy *wire.Remedy) *Route {
	remedied := new(*r)
	remedied.Model = remedy.Apply(r.Model)
	remedied.OwnCeiling = r.OwnCeiling || remedy.MaxOutputTokens > 0
	if remedy.UsualDialect && r.usual != nil {
		remedied.Upstream = r.usual
	}
	return remedied
}

// Learnt is what a route has learnt for one key, as the settings that would say the same in the configuration.
type Learnt struct {
	// Key is empty if it holds for every key.
	Key             string      `json:"key,omitzero"`
	Traits          llm.Traits  `json:"traits,omitzero"`
	MaxOutputTokens int64       `json:"max_output_tokens,omitzero"`
	Dialect         llm.Dialect `json:"dialect,omitzero"`
	Until           time.Time   `json:"until,omitzero"`
}

func (h *health) learnt(usual llm.Dialect, now time.Time) (all []Learnt) {
	if h == nil {
		return nil
	}
	for _, l := range h.lessons.all() {
		if !now.Before(l.expires) {
			continue
		}
		i := slices.IndexFunc(all, func(have Learnt) bool { return have.Key == l.from.KeyName })
		if i < 0 {
			i = len(all)
			all = append(all, Learnt{Key: l.from.KeyName})
		}
		sum := &all[i]
		model := l.remedy.Apply(llm.Model{Traits: sum.Traits, MaxOutputTokens: sum.MaxOutputTokens})
		sum.Traits = model.Traits
		sum.MaxOutputTokens = model.MaxOutputTokens
		sum.Until = l.expires
		if l.remedy.UsualDialect {
			sum.Dialect = usual
		}
	}
	return all
}
