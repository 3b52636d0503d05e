// Package textfile reads the files that people write, as their editors save them.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file that [Read] and [ReadAll] take.
const MaxBytes = 4 << 20

// ErrTooLarge is returned for a file past [MaxBytes].
var ErrTooLarge = fmt.Errorf("larger than %d MiB", MaxBytes>>20)

// NewReader returns r as UTF-8 if it begins with a byte order mark, and otherwise as it is.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ReadAll returns all of the text in r.
func ReadAll(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(NewReader(r), MaxBytes+1))
	if len(text) > MaxBytes {
		return nil, ErrTooLarge
	}
	return text, err
}

// Read returns the text of a file.
func Read(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := ReadAll(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}
