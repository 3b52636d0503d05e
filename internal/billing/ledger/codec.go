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

// A record is a Call as the journal has it: a version, then its fields in a fixed
// order, numbers as varints and text after its length. Version 1 lacks the attribution at the end.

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
	// texts, when set, shares the strings that are read.
	texts map[string]string
}

func appendRecord(b []byte, c *Call) []byte {
	w := codec{b: b}
	w.call(c)
	return w.b
}

func readRecord(record []byte) (*Call, error) { return decoder{}.read(record) }

// A decoder reads many records, which then share their text.
type decoder struct{ texts map[string]string }

func newDecoder() decoder { return decoder{texts: map[string]string{}} }

func (d decoder) read(record []byte) (*Call, error) {
	c, r := new(Call), codec{b: record, reading: true, texts: d.texts}
	r.call(c)
	return c, r.err()
}

func (x *codec) err() error {
	if x.failed {
		return errCorrupt
	}
	return nil
}

func (x *codec) call(c *Call) {
	version := recordVersion
	number(x, &version)
	if version < 1 || version > recordVersion {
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
	if version >= 2 {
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
	hasText := e.Code != "" || e.Param != "" || e.By != ""
	if x.more(hasText || e.Inferred || e.Limit != 0 || e.RetryAfterMS != 0 || !e.ResetsAt.IsZero()) {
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
	if !x.more(*p != nil) {
		return
	}
	if x.reading {
		*p = new(money.USD)
	}
	number(x, *p)
}

func (x *codec) time(t *time.Time) {
	ms := toMillis(*t)
	number(x, &ms)
	if x.reading {
		*t = fromMillis(ms)
	}
}

// more writes whether some optional fields follow, or reads it.
func (x *codec) more(yes bool) bool {
	n := oneIf(yes)
	number(x, &n)
	return n != 0
}

func (x *codec) flag(p *bool) {
	yes := x.more(*p)
	if x.reading {
		*p = yes
	}
}

// bytes reads without copying.
func (x *codec) bytes(p *[]byte) {
	n := x.count(len(*p))
	if x.reading {
		*p, x.b = x.b[:n:n], x.b[n:]
	} else {
		x.b = append(x.b, *p...)
	}
}

// count writes n, or reads a count of things that each take a byte or more.
func (x *codec) count(n int) int {
	number(x, &n)
	if x.reading && (n < 0 || n > len(x.b)) {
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

func (x *codec) write(n uint64) { x.b = binary.AppendUvarint(x.b, n) }

func number[T ~int64 | ~int | ~uint8](x *codec, p *T) {
	if x.reading {
		*p = T(x.read())
	} else {
		x.write(uint64(*p))
	}
}

// text cuts what it writes to maxText, and makes what it reads fit for a database.
func text[T ~string](x *codec, p *T) {
	if !x.reading {
		s := string(*p)[:min(len(*p), maxText)]
		x.write(uint64(len(s)))
		x.b = append(x.b, s...)
		return
	}
	var raw []byte
	x.bytes(&raw)
	if len(raw) == 0 {
		return
	}
	s, isShared := x.texts[string(raw)]
	if !isShared {
		s = sqldb.Text(string(raw))
	}
	if !isShared && x.texts != nil {
		x.texts[s] = s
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
