package litellm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/finis/finis/internal/base/textfile"
	"github.com/finis/finis/internal/config"
)

const maxIncludeDepth = 4

// load reads a file. As in LiteLLM, the lists of an included file extend its own, and other settings replace them.
func load(path string, depth int) (map[string]any, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	values, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	includes := asList(values["include"])
	delete(values, "include")
	if len(includes) > 0 && depth == maxIncludeDepth {
		return nil, fmt.Errorf("%s: includes are nested more than %d deep", path, maxIncludeDepth)
	}
	for _, include := range includes {
		name := fmt.Sprint(include)
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(path), name)
		}
		included, err := load(name, depth+1)
		if err != nil {
			return nil, err
		}
		for setting, value := range included {
			if list, ok := value.([]any); ok {
				value = append(asList(values[setting]), list...)
			}
			values[setting] = value
		}
	}
	return values, nil
}

// parse returns no text of the file in an error, since any of it may be a secret.
func parse(text []byte) (map[string]any, error) {
	text = bytes.ReplaceAll(bytes.ToValidUTF8(text, []byte("\uFFFD")), []byte("\u00a0"), []byte(" "))
	// LiteLLM's reader lets a repeated setting replace the first.
	loader, err := yaml.NewLoader(bytes.NewReader(text), yaml.WithUniqueKeys(false))
	if err != nil {
		return nil, err
	}
	var document any
	err = loader.Load(&document)
	if failure, ok := errors.AsType[*yaml.LoadError](err); ok {
		line := max(failure.Mark.Line, 1)
		if slip := config.Slip(text, line); slip != "" {
			return nil, fmt.Errorf("line %d is not valid YAML: %s", line, slip)
		}
		return nil, fmt.Errorf("line %d is not valid YAML", line)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New("it is not valid YAML")
	}
	var second any
	if err := loader.Load(&second); !errors.Is(err, io.EOF) && (err != nil || second != nil) {
		return nil, errors.New("it has a second YAML document; remove the ---")
	}
	return folded(document), nil
}

func asList(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}

// asMap returns a copy of a mapping, or nil if value is not one.
func asMap(value any) map[string]any {
	switch value := value.(type) {
	case map[string]any:
		return maps.Clone(value)
	case map[any]any: // a name such as 4 or true is not a string to YAML
		named := map[string]any{}
		for name, item := range value {
			named[fmt.Sprint(name)] = item
		}
		return named
	}
	return nil
}

// folded returns a mapping of settings under their usual spelling, without those that have no value.
func folded(value any) map[string]any {
	settings := map[string]any{}
	for name, item := range asMap(value) {
		if item != nil {
			settings[strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")] = item
		}
	}
	return settings
}

// A section is a mapping of settings. Reading one takes it out.
type section struct {
	im     *importer
	path   string
	values map[string]any
}

func (im *importer) section(path string, value any) *section {
	return &section{im: im, path: path, values: folded(value)}
}

func (s *section) names() []string { return slices.Sorted(maps.Keys(s.values)) }

func (s *section) has(name string) bool { return s.values[name] != nil }

func (s *section) take(name string) any {
	value := s.values[name]
	delete(s.values, name)
	return value
}

func (s *section) pathOf(name string) string { return strings.TrimPrefix(s.path+"."+shown(name), ".") }

// lose reports a setting.
func (s *section) lose(name, format string, args ...any) {
	s.im.losses = append(s.im.losses, s.pathOf(name)+": "+fmt.Sprintf(format, args...))
}

func (s *section) child(name string) *section {
	return s.im.section(s.pathOf(name), s.mapping(name))
}

// mapping keeps the names as they are written.
func (s *section) mapping(name string) map[string]any {
	value := s.take(name)
	mapping := asMap(value)
	if value != nil && mapping == nil {
		s.lose(name, "not carried, since it is not a mapping")
	}
	return mapping
}

func (s *section) list(name string) []any { return asList(s.take(name)) }

// text returns a single value as it is written.
func (s *section) text(name string) string {
	switch value := s.take(name).(type) {
	case nil:
		return ""
	case map[string]any, map[any]any, []any:
		s.lose(name, "not carried, since it is not a single value")
		return ""
	default:
		return strings.TrimSpace(fmt.Sprint(value))
	}
}

// value is like text, but gives a variable's present value in the place of its name. It is not for secrets.
func (s *section) value(name string) string {
	text := s.text(name)
	variable, ok := variableIn(text)
	if !ok {
		return text
	}
	value := s.im.lookUp(variable)
	if value == "" || keyShaped.MatchString(value) {
		s.lose(name, "not carried, since finis needs its value in the file; set %s, and import again", shown(variable))
		return ""
	}
	return value
}

// lookUp returns the value that LiteLLM would find for a variable here.
func (im *importer) lookUp(variable string) string {
	if value, ok := im.environment.values[strings.ToLower(variable)].(string); ok {
		return strings.TrimSpace(value)
	}
	return strings.TrimSpace(im.getenv(variable))
}

// number also reads text, since LiteLLM's reader takes 1e-6 for that.
func (s *section) number(name string) (float64, bool) {
	text := s.value(name)
	if text == "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	if err != nil || math.IsNaN(n) || n < 0 || n > math.MaxInt32 {
		s.lose(name, "not carried, since it is not a number from 0 to two billion")
		return 0, false
	}
	return n, true
}

func (s *section) count(name string) int {
	n, _ := s.number(name)
	return int(n)
}

// seconds returns a duration as finis writes it, or else fallback.
func (s *section) seconds(name, fallback string) string {
	if n, _ := s.number(name); n >= 0.001 {
		return time.Duration(n * float64(time.Second)).String()
	}
	return fallback
}

// authority returns the file of certificates that ssl_verify names, or else fallback.
func (s *section) authority(fallback string) string {
	switch file := s.value("ssl_verify"); strings.ToLower(file) {
	case "", "true":
		return fallback
	case "false":
		s.lose("ssl_verify", "finis always checks certificates; name the provider's authority in ca_file")
		return fallback
	default:
		return file
	}
}

// reportRest reports the settings that nothing has taken.
func (s *section) reportRest() {
	for _, name := range s.names() {
		if why, known := explain(name); !known || why != "" {
			s.lose(name, "not carried%s", why)
		}
	}
}
