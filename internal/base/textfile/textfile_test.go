package textfile

import (
	"errors"
	"strings"
	"testing"
)

func TestReadAll(t *testing.T) {
	for name, saved := range map[string]string{
		"plain": "é\r\n", "BOM": "\ufeffé\r\n", "UTF-16": "\xff\xfe\xe9\x00\r\x00\n\x00",
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := ReadAll(strings.NewReader(saved)); err != nil || string(got) != "é\r\n" {
				t.Errorf("%q, %v", got, err)
			}
		})
	}
	if _, err := ReadAll(strings.NewReader(strings.Repeat("x", MaxBytes+1))); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}
