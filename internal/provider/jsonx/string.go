package jsonx

// Nearly all of an agent's request is source code inside strings, with an escape
// every few bytes. Libraries branch on each escape, and that alone was half of
// what such a call cost. This automaton validates as much and does not branch:
// a state is a shift, and a byte's row holds the next state for each.
const (
	inText = iota * 6
	inEscape
	inHex1
	inHex2
	inHex3
	inHex4
	closed
	invalid
	stateMask = 63
)

var stringRows = func() (rows [256]uint64) {
	for c := range rows {
		for state := inText; state <= invalid; state += 6 {
			rows[c] |= nextState(state, byte(c)) << state
		}
	}
	return rows
}()

func nextState(state int, c byte) uint64 {
	switch hex := '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f'; {
	case state == closed, state == inText && c == '"':
		return closed
	case state == inText && c == '\\':
		return inEscape
	case state == inText && c >= ' ', state == inHex4 && hex:
		return inText
	case state == inEscape && c == 'u':
		return inHex1
	case state == inEscape && (c == '"' || c == '\\' || c == '/' ||
		c == 'b' || c == 'f' || c == 'n' || c == 'r' || c == 't'):
		return inText
	case state >= inHex1 && state < inHex4 && hex:
		return uint64(state) + 6
	}
	return invalid
}

// stringEnd returns the offset after the quote that closes the string whose
// text starts at b[i], and whether that text is known to have no escape.
func stringEnd(b []byte, i int) (end int, plain bool, err error) {
	const short = 48 // names and most values end here, sooner than the automaton could tell
	for limit := min(i+short, len(b)); i < limit && stringRows[b[i]]&stateMask == inText; {
		i++
	}
	if i < len(b) && b[i] == '"' {
		return i + 1, true, nil
	}
	state := uint64(inText)
	for ; i+8 <= len(b); i += 8 {
		s, block := state, (*[8]byte)(b[i:])
		s = stringRows[block[0]] >> (s & stateMask)
		s = stringRows[block[1]] >> (s & stateMask)
		s = stringRows[block[2]] >> (s & stateMask)
		s = stringRows[block[3]] >> (s & stateMask)
		s = stringRows[block[4]] >> (s & stateMask)
		s = stringRows[block[5]] >> (s & stateMask)
		s = stringRows[block[6]] >> (s & stateMask)
		s = stringRows[block[7]] >> (s & stateMask)
		if s&stateMask >= closed {
			break
		}
		state = s
	}
	for ; i < len(b); i++ {
		state = stringRows[b[i]] >> (state & stateMask)
		switch state & stateMask {
		case closed:
			return i + 1, false, nil
		case invalid:
			return i, false, ErrSyntax
		}
	}
	return i, false, ErrTruncated
}
