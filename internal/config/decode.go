package config

import (
	"encoding"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/money"
)

// Aliases let a small file stand for a huge one. These bound what it may stand for.
const (
	maxValues     = 500_000
	maxMergeDepth = 16
)

// A decoder fills a [File] from YAML nodes. It reads a scalar by the type that
// it wants, not the one that YAML guesses, so "5" is a number and 5 a string.
type decoder struct {
	*Config
	visited int
}

// A place is where a value goes.
type place struct {
	path     path
	verbatim bool // keep the spaces around strings
}

func (p place) at(name string) place { return place{p.path.at(name), p.verbatim} }

func (d *decoder) visit(n *yaml.Node) (*yaml.Node, error) {
	line := n.Line
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	d.visited += 1 + len(n.Value)/64
	if d.visited > maxValues {
		return nil, d.errorAt(line, "the file holds more than %d values, counting each use of an alias", maxValues)
	}
	if n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!") {
		return nil, d.errorAt(line, "YAML tags are not supported; quote a value that starts with !")
	}
	return n, nil
}

func (d *decoder) decode(n *yaml.Node, v reflect.Value, p place) error {
	n, err := d.visit(n)
	if err != nil {
		return err
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	if v.Type() == reflect.TypeFor[Params]() {
		return d.decodeParams(n, v, p.path)
	}
	switch v.Kind() {
	case reflect.Struct:
		return d.decodeStruct(n, v, p)
	case reflect.Map:
		return d.decodeMap(n, v, p)
	case reflect.Slice:
		return d.decodeList(n, v, p)
	}
	if n.Kind != yaml.ScalarNode {
		return d.errorf(p.path, "must be a single value")
	}
	if err := decodeScalar(n, v, p.verbatim); err != nil {
		return d.errorf(p.path, "%v", err)
	}
	return nil
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func decodeScalar(n *yaml.Node, v reflect.Value, verbatim bool) (err error) {
	text := strings.TrimSpace(n.Value)
	switch {
	case strings.ContainsRune(text, utf8.RuneError):
		return errors.New("is not UTF-8; save the file as UTF-8")
	case verbatim:
		v.SetString(n.Value)
		return nil
	case text == "" || isNull(n):
		return errors.New("has no value; give one, or leave it out")
	}
	if words := choices(v.Type()); words != nil {
		if !slices.Contains(words, fold(text)) {
			return errors.New("cannot be " + quoted(text) + suggest.Hint(text, words))
		}
		text = fold(text)
	}
	switch to := v.Addr().Interface().(type) {
	case *money.USD:
		*to, err = money.Parse(text)
		if err != nil {
			err = errors.New("must be dollars, like 2 or 0.25, with no comma and at most nine decimal places")
		}
	case encoding.TextUnmarshaler:
		err = to.UnmarshalText([]byte(text))
	case *time.Duration:
		*to, err = parseDuration(text)
	case *int64:
		*to, err = parseCount(text)
	case *bool:
		*to, err = parseBool(text)
	default:
		v.SetString(text)
	}
	return err
}

// fold forgives other letter case, and a hyphen for an underscore.
func fold(word string) string { return strings.ReplaceAll(strings.ToLower(word), "-", "_") }

// decodeList takes a single item for a list of one.
func (d *decoder) decodeList(n *yaml.Node, v reflect.Value, p place) error {
	items := n.Content
	if n.Kind != yaml.SequenceNode && !isNull(n) {
		items = []*yaml.Node{n}
	}
	if v.Type() == reflect.TypeFor[Command]() {
		p.verbatim = true
		if strings.Contains(n.Value, " ") {
			return d.errorf(p.path, "must be a list, like [my-agent, --acp]: no shell splits it")
		}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		at := p.at(strconv.Itoa(i + 1))
		d.lines[at.path] = item.Line
		if err := d.decode(item, v.Index(i), at); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) decodeMap(n *yaml.Node, v reflect.Value, p place) error {
	members, err := d.members(n, p.path, strings.TrimSpace, 0)
	if err != nil {
		return err
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, m := range members {
		at, item := p.at(m.name), reflect.New(v.Type().Elem()).Elem()
		d.lines[at.path] = m.key.Line
		if err := d.decode(m.value, item, at); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(m.name), item)
	}
	return nil
}

func (d *decoder) decodeStruct(n *yaml.Node, v reflect.Value, p place) error {
	members, err := d.members(n, p.path, func(s string) string { return fold(strings.TrimSpace(s)) }, 0)
	if err != nil {
		return err
	}
	fields := slices.DeleteFunc(reflect.VisibleFields(v.Type()), func(f reflect.StructField) bool {
		return f.Anonymous
	})
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i], _, _ = strings.Cut(f.Tag.Get("json"), ",")
	}
	for _, m := range members {
		i := slices.Index(names, m.name)
		if i < 0 {
			return d.errorAt(m.key.Line, "unknown setting %s%s%s", quoted(m.key.Value), p.path.within(),
				suggest.Hint(m.name, names))
		}
		at := place{p.path.at(m.name), fields[i].Tag.Get("config") == "verbatim"}
		d.lines[at.path] = m.key.Line
		if err := d.decode(m.value, v.FieldByIndex(fields[i].Index), at); err != nil {
			return err
		}
	}
	for i, f := range fields {
		if f.Tag.Get("json") == names[i] && d.lines[p.path.at(names[i])] == 0 {
			return d.errorf(p.path, "needs %s", names[i])
		}
	}
	return nil
}

type member struct {
	name       string
	key, value *yaml.Node
}

// members lists a mapping's own members, then those that it merges with <<.
func (d *decoder) members(n *yaml.Node, at path, name func(string) string, depth int) ([]member, error) {
	switch {
	case n.Kind != yaml.MappingNode && !isNull(n):
		return nil, d.errorf(at, "must hold settings, written like name: value")
	case depth > maxMergeDepth:
		return nil, d.errorAt(n.Line, "merges are nested more than %d deep", maxMergeDepth)
	}
	var all []member
	var merges []*yaml.Node
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, err := d.visit(pair[0])
		if err != nil {
			return nil, err
		}
		m := member{name(key.Value), key, pair[1]}
		switch {
		case key.Kind != yaml.ScalarNode || m.name == "" || len(m.name) > 256 || !printable(m.name):
			return nil, d.errorAt(key.Line, "a name must be 1 to 256 bytes of UTF-8 on one line")
		case seen[m.name] != 0:
			return nil, d.errorAt(key.Line, "%s is given twice%s; the first is on line %d", quoted(m.name), at.within(),
				seen[m.name])
		case m.name != "<<":
			all = append(all, m)
		case m.value.Kind == yaml.SequenceNode:
			merges = m.value.Content
		default:
			merges = pair[1:]
		}
		seen[m.name] = key.Line
	}
	for _, merge := range merges {
		merge, err := d.visit(merge)
		if err != nil {
			return nil, err
		}
		merged, err := d.members(merge, at, name, depth+1)
		if err != nil {
			return nil, err
		}
		for _, m := range merged {
			if seen[m.name] == 0 {
				seen[m.name] = m.key.Line
				all = append(all, m)
			}
		}
	}
	return all, nil
}

func printable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) })
}
