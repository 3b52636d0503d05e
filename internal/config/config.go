// Package config reads finis.yaml, strictly, and joins it with the environment
// and the catalog into what routing needs.
//
// Each error is one line, file:line: what, and repeats nothing that could be a secret.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/finis/finis/internal/base/textfile"
)

// A Config is a checked file, with its defaults filled in.
type Config struct {
	File
	// Path is the file that it came from, or empty.
	Path string
	// DatabaseURL is Database with its variables' values, once [Config.ExpandDatabase] has run.
	DatabaseURL string
	lines       map[path]int
}

// Default returns the configuration that holds without a file.
func Default() *Config {
	return &Config{
		// The drain ends before the 30 seconds after which Kubernetes kills.
		File:  File{Listen: "127.0.0.1:7878", Drain: 25 * time.Second, Limits: Limits{MaxBody: 100 << 20}},
		lines: map[path]int{},
	}
}

// Load reads and checks a file.
func Load(file string) (*Config, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Parse(file, f)
}

// Parse reads and checks the contents of a file.
func Parse(file string, r io.Reader) (*Config, error) {
	c := Default()
	c.Path = file
	text, err := textfile.ReadAll(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	// A comment may be in another encoding. A value that is gets an error of its own.
	text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	// Text pasted from a page is often indented with no-break spaces.
	top, err := c.document(bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" ")))
	if err != nil {
		return nil, err
	}
	if top != nil {
		c.lines[root] = top.Line
		d := decoder{Config: c}
		if err := d.decode(top, reflect.ValueOf(&c.File).Elem(), place{}); err != nil {
			return nil, err
		}
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	if c.TLS != nil {
		c.TLS.Cert, c.TLS.Key = c.beside(c.TLS.Cert), c.beside(c.TLS.Key)
	}
	return c, nil
}

func (c *Config) beside(file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	// The path is made absolute, since a program's name with no folder would be looked for on PATH.
	dir, _ := filepath.Abs(filepath.Dir(c.Path))
	return filepath.Join(dir, file)
}

// document returns the root of the one document that is not empty, or nil.
func (c *Config) document(text []byte) (top *yaml.Node, err error) {
	loader, err := yaml.NewLoader(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	for {
		var doc yaml.Node
		switch err := loader.Load(&doc); {
		case errors.Is(err, io.EOF):
			return top, nil
		case err != nil:
			return nil, c.syntaxError(err, text)
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case top != nil:
			return nil, c.errorAt(doc.Line, "a second document begins here; remove the ---")
		default:
			top = doc.Content[0]
		}
	}
}

func (c *Config) syntaxError(err error, text []byte) error {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return c.errorAt(1, "not YAML")
	}
	number, what := max(e.Mark.Line, 1), e.Message
	if slip := Slip(text, number); slip != "" {
		return c.errorAt(number, "%s", slip)
	}
	if strings.Contains(what, "anchor") {
		what = "an alias has no anchor; quote a value that starts with * or &"
	} else if e.ContextMsg != "" && e.ContextMark.Line != number {
		what += fmt.Sprintf(" (%s that began on line %d)", e.ContextMsg, e.ContextMark.Line)
	}
	return c.errorAt(number, "not valid YAML: %s", what)
}

// Slip names what typing or pasting has left on a line that YAML rejects, or returns "". It quotes nothing of the text.
func Slip(text []byte, number int) string {
	lines := bytes.SplitN(text, []byte("\n"), number+1)
	if number > len(lines) {
		return ""
	}
	switch line := bytes.TrimLeft(lines[number-1], " "); {
	case bytes.HasPrefix(line, []byte("\t")):
		return "indented with a tab; YAML takes only spaces"
	case bytes.HasPrefix(line, []byte("```")):
		return "a Markdown fence; remove the lines that begin with ```"
	}
	return ""
}

// A path leads from the root to a value. Each step begins with a line feed,
// which no name holds. A list's items count from 1.
type path string

func (p path) at(name string) path { return p + "\n" + path(name) }

func (p path) String() string {
	if p == "" {
		return "the file"
	}
	steps := strings.Split(string(p), "\n")[1:]
	for i, step := range steps {
		steps[i] = shown(step)
	}
	return strings.Join(steps, ".")
}

func (p path) within() string {
	if p == "" {
		return ""
	}
	return " in " + p.String()
}

const root path = ""

// errorf returns an error about the value at p, which is the sentence's subject.
func (c *Config) errorf(p path, format string, args ...any) error {
	return c.errorAt(c.lines[p], "%s %s", p, fmt.Sprintf(format, args...))
}

func (c *Config) errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", c.Path, line, fmt.Sprintf(format, args...))
}
