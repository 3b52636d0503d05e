package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/base/textfile"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/ui/api"
)

func (s *session) models() *cobra.Command {
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "models",
		Short: "List the models that callers can name, with their routes, limits and prices",
		Example: `  finis models
  finis models --json`,
	}, func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.ListModels, control.None{}, s.showModels)
	}))
	cmd.AddCommand(s.modelsUpdate())
	return cmd
}

func (s *session) showModels(models []route.Listing) {
	limit := func(n int64) span {
		if n == 0 {
			return nothing
		}
		return plain.of(count(n))
	}
	t := newTable("MODEL", "ROUTE", ">CONTEXT", ">OUTPUT", ">IN", ">OUT", "")
	for _, m := range models {
		name := plain.of(m.Name)
		for _, r := range m.Routes {
			via := r.Provider
			in := cost(nil)
			out := span{}
			health := span{}
			if m.Name != r.Model.Name && m.Name != r.Provider+"/"+r.Model.Name {
				via += "/" + r.Model.Name
			}
			if p := r.Model.Price; p != nil {
				in, out = cost(&p.Input), cost(&p.Output)
			}
			if r.CoolingUntil.After(time.Now()) {
				health = yellow.f("%s, cooling until %s", r.Last.Reason, when(r.CoolingUntil, time.Now()))
			}
			t.add(name, plain.of(via), limit(r.Model.ContextWindow), limit(r.Model.MaxOutputTokens), in, out, health)
			name = span{}
		}
	}
	if len(models) > 0 {
		s.out.table(t)
		s.out.line()
	}
	s.showLearnt(models)
	s.out.line(dim.of("Prices are for a million tokens. " +
		"Unless only_listed_models is set, any other model can be named as PROVIDER/MODEL."))
}

// showLearnt names each route once, however many models have it.
func (s *session) showLearnt(models []route.Listing) {
	shown := map[string]bool{}
	for _, m := range models {
		for _, r := range m.Routes {
			name := r.Provider + "/" + r.Model.Name
			if shown[name] || len(r.Learnt) == 0 {
				continue
			}
			shown[name] = true
			for _, l := range r.Learnt {
				whom := "every key"
				if l.Key != "" {
					whom = "the key " + l.Key
				}
				s.out.say("%s has learnt, for %s, until %s: %s", name, whom, when(l.Until, time.Now()), asSettings(l))
			}
		}
	}
	if len(shown) > 0 {
		s.out.line()
	}
}

var jsonToYAML = strings.NewReplacer(`"`, "", ":", ": ", ",", ", ")

// asSettings writes what was learnt as it would stand in the configuration. It holds only finis's own plain words.
func asSettings(l route.Learnt) string {
	l.Key = ""
	l.Until = time.Time{}
	text, _ := json.Marshal(l) // it is made of words, numbers and flags
	return jsonToYAML.Replace(string(text))
}

func (s *session) modelsUpdate() *cobra.Command {
	return s.withJSON(s.command(&cobra.Command{
		Use:   "update [FILE]",
		Short: "Take newer limits and prices from models.dev",
		Long: "Take limits and prices from models.dev, and lay them over the built-in catalog of " +
			catalog.Date + ".\n" +
			"FILE is a copy of its api.json, or a URL. The default is " + catalog.ModelsDevURL + ".",
		Example: `  finis models update
  finis models update ./api.json`,
	}, func(ctx context.Context, args []string) error {
		source := cmp.Or(strings.Join(args, ""), catalog.ModelsDevURL)
		ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
		defer cancel()
		data, err := openSource(ctx, source)
		if err != nil {
			return err
		}
		defer data.Close()
		models, err := catalog.Import(textfile.NewReader(data))
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		return show(ctx, s, api.UpdateModels, control.ModelData{Models: models}, func(u control.ModelsUpdated) {
			s.out.say("Imported %s of %s.", counted(int64(u.Models), "model"), strings.Join(u.Vendors, ", "))
		})
	}))
}

func openSource(ctx context.Context, source string) (io.ReadCloser, error) {
	if !strings.HasPrefix(source, "http://") && !strings.HasPrefix(source, "https://") {
		return os.Open(source)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, fmt.Errorf("%s answered %d", req.URL.Redacted(), resp.StatusCode)
	}
	return resp.Body, nil
}
