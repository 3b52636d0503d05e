package check

import (
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

const (
	// maxStampedFiles bounds the walk of a folder.
	maxStampedFiles = 20_000
	// maxHashedBytes is the largest file that is compared by its content.
	maxHashedBytes = 8 << 20
)

// A Stamp stands for the state of a file or a folder, within one run of finis. The zero Stamp is unknown.
type Stamp uint64

// Known reports whether s can be compared.
func (s Stamp) Known() bool { return s != 0 }

var seed = maphash.MakeSeed()

// StampOf goes by the names, sizes and times of the files under dir. It is unknown if there are too many.
func StampOf(dir string) Stamp {
	var h maphash.Hash
	h.SetSeed(seed)
	files := 0
	// The separator makes the walk enter a folder that is a link.
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		files++
		if files > maxStampedFiles {
			return filepath.SkipAll
		}
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				fmt.Fprintln(&h, path, info.Size(), info.Mode(), info.ModTime().UnixNano())
			}
		}
		return nil // what cannot be read counts as absent
	})
	if files > maxStampedFiles {
		return 0
	}
	return Stamp(h.Sum64() | 1)
}

// Files has a stamp for each word of a command that names a file.
type Files map[string]Stamp

// NamedFiles returns the files that command names, if it is run in dir. An agent
// that changes one may have changed the check rather than the work.
func NamedFiles(command, dir string) Files {
	files := Files{}
	words := strings.FieldsFunc(command, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`;&|()<>="'`+"`", r)
	})
	// A quoted name may have spaces in it.
	for _, quote := range []string{`"`, `'`} {
		words = append(words, strings.Split(command, quote)...)
	}
	for _, word := range words {
		path := word
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, word)
		}
		if stamp := stampFile(path); stamp.Known() {
			files[word] = stamp
		}
	}
	return files
}

func stampFile(path string) Stamp {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return 0
	}
	var h maphash.Hash
	h.SetSeed(seed)
	fmt.Fprintln(&h, info.Size(), info.Mode())
	if info.Size() > maxHashedBytes {
		fmt.Fprintln(&h, info.ModTime().UnixNano())
	} else if f, err := os.Open(path); err == nil {
		_, _ = io.CopyN(&h, f, info.Size()) // a file that shrinks meanwhile has changed
		f.Close()
	}
	return Stamp(h.Sum64() | 1)
}

// Differ lists the files that were changed, made or deleted between f and later.
func (f Files) Differ(later Files) []string {
	var words []string
	for _, files := range []Files{f, later} {
		for word := range files {
			if f[word] != later[word] {
				words = append(words, word)
			}
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
