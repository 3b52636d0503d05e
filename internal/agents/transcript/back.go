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
	var later Entry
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
			if !later.continues(e) {
				count++
			}
			if !e.queued() {
				later = e
			}
			newestFirst = append(newestFirst, e)
		}
		before = start
		if len(newestFirst) > 0 && newestFirst[0].Next-before > backBytes {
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

// queued reports whether e is about a turn that has not begun. Such an entry may
// land anywhere in the running turn, even inside a sentence.
func (e Entry) queued() bool { return e.Kind == Prompt || e.Kind == Waiting }

// join makes one entry of each message. What was queued in the middle of one follows it.
func join(pieces []Entry) (joined []Entry) {
	for len(pieces) > 0 {
		message := pieces[0]
		var text strings.Builder
		text.WriteString(message.Text)
		var inside []Entry
		for pieces = pieces[1:]; len(pieces) > 0; pieces = pieces[1:] {
			piece := pieces[0]
			if piece.queued() {
				inside = append(inside, piece)
				continue
			}
			if !piece.continues(message) {
				break
			}
			text.WriteString(piece.Text)
			message.Next = piece.Next
		}
		message.Text = text.String()
		joined = append(append(joined, message), inside...)
	}
	return joined
}
