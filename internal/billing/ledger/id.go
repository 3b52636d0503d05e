package ledger

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"
)

// An ID names a call. IDs sort by time, and are unique across replicas and
// restarts: 42 bits of milliseconds, 11 that count within one, and 10 for the replica.
type ID int64

const (
	// IDPrefix begins an ID's text.
	IDPrefix = "call_"

	idEpochMS = 1_577_836_800_000 // 2020
	idDigits  = 16
	nodeBits  = 10
	countBits = 11
	nodeMask  = 1<<nodeBits - 1
)

// ErrBadID is the error for text that is not a call's id.
var ErrBadID = errors.New("not a call's id")

// NewID returns the ID for a new call.
func (l *Ledger) NewID() ID {
	return ID(l.ids.next(time.Now())<<nodeBits | l.writer.replica.Load()&nodeMask)
}

// An idSource gives out the part of IDs that is the time and the count. It is safe for concurrent use.
type idSource struct {
	mu   sync.Mutex
	last int64
	// firstCount is where each millisecond's count begins. It moves when the clock is
	// set back, so that a millisecond that comes again gives other IDs.
	firstCount int64
}

func (s *idSource) next(now time.Time) int64 {
	const (
		// A clock that is further behind the last ID than this has been set back. Counting
		// on from there would put every new call in the future, out of order and out of retention's reach.
		setBack   = time.Minute
		countStep = 1<<countBits/4 + 1
	)
	ms := now.UnixMilli() - idEpochMS
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last>>countBits-ms > setBack.Milliseconds() && ms > 0 {
		s.firstCount = (s.firstCount + countStep) % (1 << countBits)
		s.last = 0
	}
	s.last = max(ms<<countBits+s.firstCount, s.last+1)
	return s.last
}

// FirstIDAt returns the lowest ID that is given out at t or later.
func FirstIDAt(t time.Time) ID { return ID(max(t.UnixMilli()-idEpochMS, 0) << (countBits + nodeBits)) }

// ParseID reads what [ID.String] wrote.
func ParseID(s string) (ID, error) {
	first, last, err := ParsePrefix(s)
	if err != nil || first != last {
		return 0, ErrBadID
	}
	return first, nil
}

// ParsePrefix returns the range of IDs whose text begins with s.
func ParsePrefix(s string) (first, last ID, err error) {
	digits := strings.TrimPrefix(strings.ToLower(s), IDPrefix)
	n, err := strconv.ParseUint(digits, 16, 63)
	if err != nil || len(digits) > idDigits {
		return 0, 0, ErrBadID
	}
	open := 4 * (idDigits - len(digits))
	first = ID(n << open)
	if first < 0 {
		return 0, 0, ErrBadID
	}
	return first, first | (1<<open - 1), nil
}

// String returns "call_" and sixteen hexadecimal digits.
func (id ID) String() string {
	text, _ := id.AppendText(make([]byte, 0, len(IDPrefix)+idDigits))
	return string(text)
}

// AppendText implements [encoding.TextAppender].
func (id ID) AppendText(b []byte) ([]byte, error) {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], uint64(id))
	return hex.AppendEncode(append(b, IDPrefix...), raw[:]), nil
}

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return id.AppendText(nil) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(b []byte) (err error) {
	*id, err = ParseID(string(b))
	return err
}
