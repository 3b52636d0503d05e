package catalog

import (
	"strings"
	"testing"

	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

func preset(name string, dialect llm.Dialect) Preset {
	p, _ := FindPreset(name)
	p.Dialect = dialect
	return p
}

func TestBuiltinIsSane(t *testing.T) {
	for maker, models := range Builtin() {
		for name, m := range models {
			if m.MaxOutputTokens > m.ContextWindow {
				t.Errorf("%s/%s writes more than its window holds", maker, name)
			}
			if m.Price == nil {
				continue
			}
			r := m.Price.Rates
			if r == (llm.Rates{}) && (!m.Price.Free() || name == "omni-moderation-latest") {
				continue // it is billed by another unit, or is known to be free
			}
			if r.CacheRead <= 0 || r.CacheRead > r.Input || r.CacheWrite < r.Input || r.CacheWriteLong < 2*r.Input {
				t.Errorf("%s/%s: %+v", maker, name, r)
			}
			for _, long := range m.Price.Long {
				if long.Input <= r.Input || long.Above >= m.ContextWindow {
					t.Errorf("%s/%s: %+v", maker, name, long)
				}
			}
		}
	}
}

func TestLookup(t *testing.T) {
	for _, c := range []struct {
		preset         string
		dialect        llm.Dialect
		model          string
		listed, priced bool
		window, stops  int64
	}{
		{"anthropic", llm.Anthropic, "claude-haiku-4-5-20251001", true, true, 200000, 0},
		{"anthropic", llm.Anthropic, "claude-mythos-5", true, true, 1000000, 0},
		{"anthropic", llm.Anthropic, "claude-next", false, false, 0, 0},
		{"openai", llm.Chat, "gpt-4o-2024-08-06", true, true, 128000, 4},
		{"openai", llm.Responses, "gpt-4o", true, true, 128000, 0},
		{"azure", llm.Chat, "gpt-4o", false, true, 128000, 4},
		{"Gemini", llm.Gemini, "gemini-3.5-flash", true, true, 1048576, 5},
		{"", llm.Gemini, "anything", false, false, 0, 5},
		{"", llm.Chat, "gpt-4o", false, true, 128000, 0},
		{"", llm.Chat, "gemini-3.5-flash", false, true, 1048576, 0},
		{"openrouter", llm.Chat, "anthropic/claude-opus-4.6", false, false, 1000000, 0},
		{"ollama", llm.Chat, "gpt-4o", false, false, 0, 0},
	} {
		m, listed := Builtin().Lookup(preset(c.preset, c.dialect), c.model)
		var stops int64
		if m.MaxStopSequences != nil {
			stops = *m.MaxStopSequences
		}
		if m.Name != c.model || listed != c.listed || (m.Price != nil) != c.priced || m.ContextWindow != c.window ||
			stops != c.stops {
			t.Errorf("%+v: got %+v, listed %v, stops %d", c, m, listed, stops)
		}
	}
}

func TestSnapshotWithItsOwnPrice(t *testing.T) {
	m, _ := Builtin().Lookup(preset("openai", llm.Chat), "gpt-4o-2024-05-13")
	if m.Price.Input != 5*money.Dollar {
		t.Errorf("input costs %s", m.Price.Input)
	}
}

const sample = `{"elsewhere": {"models": 7},
"anthropic": {"models": {"claude-opus-5-5": {"limit": {"context": 2000000}, "cost": {"input": 3, "output": 15,
  "context_over_200k": {"input": 6, "output": 30}}}}},
"groq": {"models": {
  "quick": {"reasoning": true, "reasoning_options": [{"type": "effort", "values": [null, "low"]}], "limit": {"context": 9, "output": 3},
    "cost": {"input": 0.049999999999999996, "output": 1, "cache_read": 0},
    "experimental": {"modes": {"fast": {"cost": {"input": 0.1, "output": 2}, "provider": {"body": {"service_tier": "priority"}}}}}},
  "half": {"cost": {"input": 1}}, "varies": {"cost": {"input": -1, "output": -1}},
  "painter": {"modalities": {"output": ["image"]}, "cost": {"input": 1, "output": 1}}}}}`

func TestImportLiesOverTheBuiltinTable(t *testing.T) {
	imported, err := Import(strings.NewReader(sample))
	if err != nil {
		t.Fatal(err)
	}
	c := Builtin().With(imported)
	opus := c["anthropic"]["claude-opus-5-5"]
	if p := opus.Price; opus.ContextWindow != 2000000 || opus.MaxOutputTokens != 128000 || !opus.Traits.NoForcedTool ||
		p.Input != 3*money.Dollar || p.Long[0].Above != 200000 || p.Search != money.Cent ||
		p.TierPercent["fast"] != 200 {
		t.Errorf("opus: %+v at %+v", opus, p)
	}
	if Builtin()["anthropic"]["claude-opus-5-5"].Price.Input != 4*money.Dollar {
		t.Error("the built-in table changed")
	}
	quick := c["groq"]["quick"]
	if p := quick.Price; p.Input != 5*money.Cent || p.CacheRead != p.Input || p.TierPercent["priority"] != 200 ||
		len(quick.Traits.Efforts) != 1 {
		t.Errorf("quick: %+v at %+v", quick, p)
	}
	if groq := c["groq"]; len(groq) != 3 || groq["half"].Price != nil || groq["varies"].Price != nil {
		t.Errorf("groq: %+v", groq)
	}
}

func TestImportRefusesOtherData(t *testing.T) {
	for _, data := range []string{
		"", "<html>", "[]", "{}", `{"openai": {"models": {"m": {"limit": {"context": -1}}}}}`,
	} {
		if _, err := Import(strings.NewReader(data)); err == nil {
			t.Errorf("%q was imported", data)
		}
	}
}

func FuzzImport(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, data string) {
		c, _ := Import(strings.NewReader(data))
		for _, models := range c {
			for _, m := range models {
				if m.Price != nil && m.Price.Cost(llm.Usage{Input: 1e6, Output: 1e6, CacheRead: 1e6}) < 0 {
					t.Fatalf("negative cost at %+v", m.Price)
				}
			}
		}
	})
}

func TestKimiAndGLMGetTheirReasoningBack(t *testing.T) {
	for name, want := range map[string]bool{
		"kimi-k2.5": true, "glm-5.1": true, "moonshotai/kimi-k2-instruct": false, "other": false,
	} {
		if m, _ := Builtin().Lookup(Preset{Dialect: llm.Chat}, name); m.Traits.ReasoningContent != want {
			t.Errorf("%s: reasoning_content = %v", name, !want)
		}
	}
}

func TestMediaRatesFollowANewPrice(t *testing.T) {
	old := Builtin()["openai"]["gpt-audio"].Price
	half := Reprice(old, &llm.Price{Rates: Quote{Input: old.Input / 2, Output: old.Output / 2}.Rates()})
	if got := half.Media[llm.Audio]; got.Input != 16e9 || got.Output != 32e9 {
		t.Errorf("at half the price: %+v", got)
	}
	if got := Reprice(old, &llm.Price{}).Media[llm.Audio]; got != (llm.Rates{}) {
		t.Errorf("for nothing: %+v", got)
	}
}
