package jsonx

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// Translation unescapes and escapes all of a request. These two do that in
// little over half the time of a library, for the reason that string.go gives.

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendUnescaped takes the inside of a string that is known to be valid.
func appendUnescaped(dst, text []byte) []byte {
	dst = slices.Grow(dst, len(text))
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 {
			return append(dst, text...)
		}
		dst, text = append(dst, text[:at]...), text[at:]
		for len(text) > 0 && text[0] == '\\' && text[1] != 'u' {
			dst, text = append(dst, unescaped[text[1]]), text[2:]
		}
		if r, ok := codeUnit(text); ok {
			text = text[6:]
			if low, ok := codeUnit(text); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
				r, text = utf16.DecodeRune(r, low), text[6:]
			}
			dst = utf8.AppendRune(dst, r)
		}
	}
}

func codeUnit(text []byte) (rune, bool) {
	if !bytes.HasPrefix(text, []byte(`\u`)) {
		return 0, false
	}
	n, _ := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(n), true
}

// spellings has, from its lowest byte, the one or two bytes that stand for a byte
// in a string and how many they are. One that needs more has the bit rare.
var spellings = func() (all [256]uint32) {
	for c := range uint32(len(all)) {
		switch letter := bytes.IndexByte(unescaped[:], byte(c)); {
		case c != 0 && c != '/' && letter >= 0:
			all[c] = '\\' | uint32(letter)<<8 | 2<<16
		case c < ' ':
			all[c] = rare
		default:
			all[c] = c | 1<<16
		}
	}
	return all
}()

const rare = 1 << 31

func appendQuoted[S string | []byte](dst []byte, s S) []byte {
	const stride = 127 // so that its spelling's length fits a byte, and needs no bounds check
	var room [257]byte
	if len(s) > 1<<20 { // growing by steps would leave four times the string as garbage
		dst = slices.Grow(dst, len(s)+len(s)/8)
	}
	dst = append(dst, '"')
	for len(s) > 0 {
		piece := s[:min(len(s), stride)]
		var n uint8
		var seen uint32
		for i := range len(piece) {
			spelling := spellings[piece[i]]
			binary.LittleEndian.PutUint16(room[n:], uint16(spelling))
			n, seen = n+uint8(spelling>>16), seen|spelling
		}
		spelt := room[:n]
		if seen&rare != 0 {
			var w jx.Writer
			w.Str(string(piece))
			spelt = w.Buf[1 : len(w.Buf)-1]
		}
		dst, s = append(dst, spelt...), s[len(piece):]
	}
	return append(dst, '"')
}
