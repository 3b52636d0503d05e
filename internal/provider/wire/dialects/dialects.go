// Package dialects lists the dialects that finis speaks.
package dialects

import (
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/anthropic"
	"github.com/finis/finis/internal/provider/wire/chat"
	"github.com/finis/finis/internal/provider/wire/converse"
	"github.com/finis/finis/internal/provider/wire/gemini"
	"github.com/finis/finis/internal/provider/wire/responses"
	"github.com/finis/finis/llm"
)

var all = [...]wire.Dialect{chat.Dialect{}, responses.Dialect{}, anthropic.Dialect{}, gemini.Dialect{}}

// Named returns a dialect, or nil.
func Named(name llm.Dialect) wire.Dialect {
	for _, d := range all {
		if d.Name() == name {
			return d
		}
	}
	return nil
}

// ForProvider returns a dialect that a provider may speak, or nil. Converse is for providers only.
func ForProvider(name llm.Dialect) wire.Provider {
	if name == llm.Converse {
		return converse.Dialect{}
	}
	return Named(name)
}

// Match returns the dialect that serves a POST to path, or nil.
func Match(path, rawQuery string) (wire.Dialect, wire.Endpoint, error) {
	for _, d := range all {
		if e, ok, err := d.Match(path, rawQuery); ok || err != nil {
			return d, e, err
		}
	}
	return nil, wire.Endpoint{}, nil
}
