package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
)

var ListModels = declare(Op[None, []route.Listing]{
	name:    "listModels",
	summary: "List the models that callers can name.",
	access:  ownerOnly,
	run:     (*Service).listModels,
})

func (s *Service) listModels(_ context.Context, _ Principal, _ None) ([]route.Listing, error) {
	table, err := s.Routes()
	if err != nil {
		return nil, err
	}
	listed := table.Models()
	return append(listed, table.Failing(listed)...), nil
}

// ModelData is limits and prices to lay over the built-in catalog.
type ModelData struct {
	Models catalog.Catalog `json:"models" jsonschema:"By vendor, then by name."`
}

// ModelsUpdated says what was stored.
type ModelsUpdated struct {
	Models  int      `json:"models"`
	Vendors []string `json:"vendors"`
}

const catalogFile = "catalog.json"

var UpdateModels = declare(Op[ModelData, ModelsUpdated]{
	name:    "updateModels",
	summary: "Replace the imported limits and prices.",
	access:  ownerOnly,
	run:     (*Service).updateModels,
})

func (s *Service) updateModels(_ context.Context, _ Principal, in ModelData) (ModelsUpdated, error) {
	out := ModelsUpdated{in.Models.Len(), slices.Sorted(maps.Keys(in.Models))}
	if out.Models == 0 {
		return out, Errorf(Invalid, "there are no models to store")
	}
	data, err := json.Marshal(in, json.Deterministic(true))
	if err != nil {
		return out, err
	}
	if err := s.Home.WriteFile(catalogFile, data); err != nil || s.Mode == Offline {
		return out, err
	}
	return out, s.Daemon.Reroute()
}

// Catalog returns the built-in catalog under the models that were imported into h.
func Catalog(h home.Home) (catalog.Catalog, error) {
	data, err := os.ReadFile(h.Path(catalogFile))
	if errors.Is(err, fs.ErrNotExist) {
		return catalog.Builtin(), nil
	} else if err != nil {
		return nil, err
	}
	var stored ModelData
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("%s is damaged; delete it, or run `finis models update`", h.Path(catalogFile))
	}
	return catalog.Builtin().With(stored.Models), nil
}
