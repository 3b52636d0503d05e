package transcript

import (
	"math"
	"slices"
	"strings"
)

// Reading back goes by batches of lines, and stops early past so many bytes.
const (
	backBatch = 64
	backBytes = 4 << 20
)

// Back returns the last n entries that lie between two offsets, oldest first,
// with the pieces of each message joined. A before of zero is the end. It reads
// little more than it returns. Whole reports that nothing after from is left out.
func (s *Store) Back(name string, from, before int64, n int) (entries []Entry, whole bool, err error) {
	if before == 0 {
		before = math.MaxInt64
	}
	var newestFirst []Entry
	for count := 0; before > from && count <= n; {
		start, err := s.behind(name, before, backBatch)
		if err != nil {
			return nil, false, err
		}
		start = max(start, from)
		batch, err := s.between(name, start, before)
		if err != nil {
			return nil, false, err
		}
		for _, e := range slices.Backward(batch) {
			if len(newestFirst) == 0 || !newestFirst[len(newestFirst)-1].continues(e) {
				count++
			}
			newestFirst = append(newestFirst, e)
		}
		if before = start; len(newestFirst) > 0 && newestFirst[0].Next-before > backBytes {
			break
		}
	}
	slices.Reverse(newestFirst)
	entries = join(newestFirst)
	return entries[max(len(entries)-n, 0):], before <= from && len(entries) <= n, nil
}

func (s *Store) between(name string, from, before int64) (entries []Entry, _ error) {
	for e, err := range s.Read(name, from) {
		if err != nil || e.Offset >= before {
			return entries, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (e Entry) continues(last Entry) bool {
	return (e.Kind == Text || e.Kind == Reasoning) && e.Kind == last.Kind && e.Turn == last.Turn
}

func join(pieces []Entry) (joined []Entry) {
	for len(pieces) > 0 {
		e, n := pieces[0], 0
		var text strings.Builder
		for ; n == 0 || n < len(pieces) && pieces[n].continues(e); n++ {
			text.WriteString(pieces[n].Text)
		}
		e.Text, e.Next = text.String(), pieces[n-1].Next
		joined, pieces = append(joined, e), pieces[n:]
	}
	return joined
}
