package ledger

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A record is a Call as stored: a version, then its fields in a fixed order,
// numbers as varints and text after its length. The fields that calls are
// filtered and summed by come first, so that those jobs read no further.

const (
	recordVersion = 2
	// maxText bounds each text in a record. A model's name, for one, is the caller's to choose.
	maxText = 256
)

var errCorrupt = errors.New("a stored record is damaged")

// A codec writes values to b or reads them from it, so that one list of fields serves both ways.
type codec struct {
	b       []byte
	reading bool
	failed  bool
	version int // of the record in hand
	// texts, when set, shares the strings that are read.
	texts map[string]string
}

func appendRecord(b []byte, c *Call) []byte {
	w := codec{b: b}
	w.head(c)
	w.rest(c)
	return w.b
}

func readRecord(b []byte) (*Call, error) {
	c, r := new(Call), codec{b: b, reading: true}
	r.head(c)
	r.rest(c)
	return c, r.err()
}

// A skimmer reads the heads of many records with hardly an allocation.
type skimmer struct {
	call  Call
	cost  money.USD
	texts map[string]string
}

// skim returns a Call that is good until the next skim.
func (s *skimmer) skim(record []byte) (*Call, error) {
	if s.texts == nil || len(s.texts) > 4096 {
		s.texts = map[string]string{}
	}
	s.call.Cost = &s.cost
	r := codec{b: record, reading: true, texts: s.texts}
	s.call.Attempts = nil
	r.head(&s.call)
	if s.call.Cost == nil {
		r.rest(&s.call)
	}
	return &s.call, r.err()
}

func (x *codec) err() error {
	if x.failed {
		return errCorrupt
	}
	return nil
}

func (x *codec) head(c *Call) {
	x.version = recordVersion
	number(x, &x.version)
	if x.version < 1 || x.version > recordVersion {
		x.fail()
	}
	number(x, &c.ID)
	x.time(&c.StartedAt)
	text(x, &c.Ending.Reason)
	text(x, &c.Key)
	text(x, &c.Model)
	text(x, &c.Agent)
	text(x, &c.Turn)
	number(x, &c.DurationMS)
	number(x, &c.FirstTokenMS)
	x.usage(&c.Usage)
	x.cost(&c.Cost)
}

func (x *codec) rest(c *Call) {
	number(x, &c.KeyID)
	text(x, &c.Dialect)
	text(x, &c.Op)
	x.flag(&c.Stream)
	x.flag(&c.Side)
	x.ending(&c.Ending)
	for i := range length(x, &c.Notes) {
		text(x, &c.Notes[i].Code)
		text(x, &c.Notes[i].Param)
	}
	for i := range length(x, &c.Attempts) {
		a := &c.Attempts[i]
		text(x, &a.Provider)
		text(x, &a.Model)
		number(x, &a.Status)
		number(x, &a.DurationMS)
		x.cost(&a.Cost)
		// Most calls have one attempt, which ended as they did.
		if x.more(a.Usage != c.Usage || a.Ending != c.Ending) {
			text(x, &a.Ending.Reason)
			x.ending(&a.Ending)
			x.usage(&a.Usage)
		} else if x.reading {
			a.Ending, a.Usage = c.Ending, c.Usage
		}
	}
	if x.version >= 2 {
		x.attribution(c)
	}
}

func (x *codec) attribution(c *Call) {
	text(x, &c.Team)
	text(x, &c.TeamPath)
	text(x, &c.User)
	text(x, &c.Session)
	x.tags(&c.Tags)
	for i := range c.Attempts {
		text(x, &c.Attempts[i].RequestID)
		number(x, &c.Attempts[i].CacheSaved)
	}
}

func (x *codec) tags(p *Tags) {
	n := x.count(len(*p))
	if !x.reading {
		for name, value := range *p {
			text(x, &name)
			text(x, &value)
		}
		return
	}
	*p = nil
	if n > 0 {
		*p = make(Tags, n)
	}
	for range n {
		var name, value string
		text(x, &name)
		text(x, &value)
		(*p)[name] = value
	}
}

// ending leaves out the reason, and the group that follows from it.
func (x *codec) ending(e *end.Ending) {
	text(x, &e.Source)
	text(x, &e.Native)
	text(x, &e.Summary)
	text(x, &e.Next)
	if x.more(e.Code != "" || e.Param != "" || e.By != "" || e.Inferred || e.Limit|e.RetryAfterMS != 0 || !e.ResetsAt.IsZero()) {
		text(x, &e.Code)
		text(x, &e.Param)
		text(x, &e.By)
		x.flag(&e.Inferred)
		number(x, &e.Limit)
		number(x, &e.RetryAfterMS)
		x.time(&e.ResetsAt)
	}
	if x.reading && e.Reason != "" {
		e.Group = e.Reason.Group()
	}
}

func (x *codec) usage(u *llm.Usage) {
	if x.reading {
		*u = llm.Usage{}
	}
	if !x.more(*u != llm.Usage{}) {
		return
	}
	number(x, &u.Input)
	number(x, &u.Output)
	number(x, &u.Source)
	if x.more(u.CacheRead|u.CacheWrite|u.CacheWriteLong|u.Reasoning|u.Searches != 0 || u.Tier != "") {
		number(x, &u.CacheRead)
		number(x, &u.CacheWrite)
		number(x, &u.CacheWriteLong)
		number(x, &u.Reasoning)
		number(x, &u.Searches)
		text(x, &u.Tier)
	}
}

func (x *codec) cost(p **money.USD) {
	if x.more(*p != nil) {
		if *p == nil {
			*p = new(money.USD)
		}
		number(x, *p)
	} else if x.reading {
		*p = nil
	}
}

func (x *codec) time(t *time.Time) {
	var ms int64
	if !t.IsZero() {
		ms = t.UnixMilli()
	}
	if number(x, &ms); x.reading {
		if *t = (time.Time{}); ms != 0 {
			*t = time.UnixMilli(ms).UTC()
		}
	}
}

// more writes whether some optional fields follow, or reads it.
func (x *codec) more(yes bool) bool {
	if x.reading {
		return x.read() != 0
	}
	if x.b = append(x.b, 0); yes {
		x.b[len(x.b)-1] = 1
	}
	return yes
}

func (x *codec) flag(p *bool) {
	if yes := x.more(*p); x.reading {
		*p = yes
	}
}

// bytes reads without copying.
func (x *codec) bytes(p *[]byte) {
	if n := x.count(len(*p)); x.reading {
		*p, x.b = x.b[:n:n], x.b[n:]
	} else {
		x.b = append(x.b, *p...)
	}
}

// count writes n, or reads a count of things that each take a byte or more.
func (x *codec) count(n int) int {
	if number(x, &n); x.reading && (n < 0 || n > len(x.b)) {
		x.fail()
		return 0
	}
	return n
}

func (x *codec) fail() { x.b, x.failed = nil, true }

func (x *codec) read() uint64 {
	n, size := binary.Uvarint(x.b)
	if size <= 0 {
		x.fail()
		return 0
	}
	x.b = x.b[size:]
	return n
}

func (x *codec) write(n uint64) {
	for ; n >= 0x80; n >>= 7 {
		x.b = append(x.b, byte(n)|0x80)
	}
	x.b = append(x.b, byte(n))
}

func number[T ~int64 | ~int | ~uint8](x *codec, p *T) {
	if x.reading {
		*p = T(x.read())
	} else {
		x.write(uint64(*p))
	}
}

func text[T ~string](x *codec, p *T) {
	if !x.reading {
		s := string(*p)[:min(len(*p), maxText)]
		if x.write(uint64(len(s))); s != "" {
			x.b = append(x.b, s...)
		}
		return
	}
	var raw []byte
	if x.bytes(&raw); string(raw) == string(*p) {
		return
	}
	s, ok := x.texts[string(raw)]
	if !ok {
		if s = sqldb.Text(string(raw)); x.texts != nil {
			x.texts[string(raw)] = s
		}
	}
	*p = T(s)
}

// length writes a list's length, or reads it and makes the list.
func length[S ~[]E, E any](x *codec, p *S) int {
	if n := x.count(len(*p)); x.reading && n > 0 {
		*p = make(S, n)
	}
	return len(*p)
}
