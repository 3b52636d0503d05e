package api

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/control"
)

// Limits on a request's body.
const (
	MaxBody = 16 << 20
	// maxPromptBody has room for the largest prompt, of which JSON may write each byte as six.
	maxPromptBody = MaxBody + 6*supervisor.MaxPrompt
	bodyTimeout   = time.Minute
)

// A param is a member of an input that travels in the URL.
type param struct {
	name   string
	field  reflect.StructField
	inPath bool
}

func (d description) params() []param {
	var all []param
	for _, f := range reflect.VisibleFields(d.in) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		inPath := strings.Contains(d.path, "{"+name+"}")
		if !f.Anonymous && (inPath || !d.hasBody()) {
			all = append(all, param{name, f, inPath})
		}
	}
	return all
}

// read fills the struct that in points to. It refuses what it does not know,
// so that a misspelt budget or filter is never taken for none.
func (d description) read(w http.ResponseWriter, r *http.Request, in any) error {
	if d.hasBody() {
		limit := int64(MaxBody)
		if _, hasPrompt := d.in.FieldByName("Prompt"); hasPrompt {
			limit = maxPromptBody
		}
		if err := readBody(w, r, in, limit); err != nil {
			return err
		}
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return control.Errorf(control.Invalid, "the query is malformed")
	}
	var known []string
	for _, p := range d.params() {
		values := []string{r.PathValue(p.name)}
		if !p.inPath {
			values, known = query[p.name], append(known, p.name)
		}
		if err := setParam(reflect.ValueOf(in).Elem().FieldByIndex(p.field.Index), values); err != nil {
			return control.Errorf(control.Invalid, "%s: %v", p.name, err)
		}
	}
	for name := range query {
		if !slices.Contains(known, name) {
			return control.Errorf(control.Invalid, "unknown parameter %.40q%s", name, suggest.Hint(name, known))
		}
	}
	return nil
}

func readBody(w http.ResponseWriter, r *http.Request, in any, limit int64) error {
	conn := http.NewResponseController(w)
	_ = conn.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return control.Errorf(control.TooLarge, "the body is larger than %d MiB", limit>>20)
	} else if err != nil {
		return control.Errorf(control.Invalid, "the body did not arrive whole")
	}
	_ = conn.SetReadDeadline(time.Time{})
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	if err := json.Unmarshal(body, in, json.RejectUnknownMembers(true)); err != nil {
		return control.Errorf(control.Invalid, "%.300v", err)
	}
	return nil
}

func setParam(v reflect.Value, values []string) (err error) {
	switch {
	case len(values) == 0:
		return nil
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), len(values), len(values)))
		for i := 0; i < len(values) && err == nil; i++ {
			err = setParam(v.Index(i), values[i:i+1])
		}
		return err
	case len(values) > 1:
		return errors.New("given more than once")
	}
	switch to := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err = to.UnmarshalText([]byte(values[0]))
	case *int:
		*to, err = strconv.Atoi(values[0])
	case *int64:
		*to, err = strconv.ParseInt(values[0], 10, 64)
	case *bool:
		*to, err = strconv.ParseBool(values[0])
	default:
		v.SetString(values[0])
	}
	return err
}

// target is the inverse of read, for the path and the query.
func (d description) target(in any) (string, error) {
	path, query := d.path, url.Values{}
	for _, p := range d.params() {
		values, err := formatParam(reflect.ValueOf(in).Elem().FieldByIndex(p.field.Index))
		switch {
		case err != nil:
			return "", err
		case !p.inPath:
			query[p.name] = values
		case len(values) == 0:
			return "", control.Errorf(control.Invalid, "the %s is empty", p.name)
		default:
			// Dots are escaped too, or a name of two would climb the path.
			path = strings.Replace(path, "{"+p.name+"}", strings.ReplaceAll(url.PathEscape(values[0]), ".", "%2E"), 1)
		}
	}
	return strings.TrimSuffix(Prefix+path+"?"+query.Encode(), "?"), nil
}

func formatParam(v reflect.Value) (values []string, err error) {
	if v.IsZero() {
		return nil, nil
	}
	if v.Kind() == reflect.Slice {
		for i := range v.Len() {
			item, err := formatParam(v.Index(i))
			if err != nil {
				return nil, err
			}
			values = append(values, item...)
		}
		return values, nil
	}
	if m, ok := v.Interface().(encoding.TextMarshaler); ok {
		text, err := m.MarshalText()
		return []string{string(text)}, err
	}
	return []string{fmt.Sprint(v.Interface())}, nil
}
