package main

import (
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/bench/internal/wire"
)

func TestAuditIsExact(t *testing.T) {
	for budget, ok := range map[string]bool{
		`{"spent_usd":"1.25","held_usd":"0"}`:           true,
		`{"spent_usd":"1.250000000001","held_usd":"0"}`: false,
		`{"spent_usd":"1.25","held_usd":"0.04"}`:        false,
		`{}`:                                            false,
	} {
		var keys []keyState
		if err := json.Unmarshal([]byte(`[{"name":"other"},{"name":"bench","budget":`+budget+`}]`), &keys); err != nil {
			t.Fatal(err)
		}
		if err := audit(keys, "bench", 1_250_000); (err == nil) != ok {
			t.Errorf("%s: %v", budget, err)
		}
	}
}

func TestTranslatedCallsTakeNoPrefix(t *testing.T) {
	g, err := parsePeer("x=http://127.0.0.1:8080,42,prefix.anthropic=/p/anthropic/,prefix.chat=/p/openai")
	if err != nil {
		t.Fatal(err)
	}
	for caller, path := range map[wire.Dialect]string{wire.Anthropic: "/p/anthropic/v1/messages", wire.Chat: "/v1/chat/completions"} {
		l := new(bench).newLoad(g, workload{caller: caller, provider: wire.Anthropic, content: wire.Small, tokens: 1})
		if l.url != g.url+path {
			t.Errorf("a %s caller goes to %s", caller, l.url)
		}
	}
}

func TestPeerOptions(t *testing.T) {
	g, err := parsePeer("x=http://127.0.0.1:8080/,42,key=k,model.chat=a/b,header=A: 1,header.gemini=B:2")
	if err != nil {
		t.Fatal(err)
	}
	if g.url != "http://127.0.0.1:8080" || g.pid != 42 || g.key != "k" ||
		g.model(wire.Chat) != "a/b" || g.model(wire.Gemini) != "bench-gemini" ||
		g.headers[wire.Chat].Get("A") != "1" || len(g.headers[wire.Chat]) != 1 || len(g.headers[wire.Gemini]) != 2 {
		t.Errorf("got %+v", g)
	}
	const ok = "x=http://127.0.0.1:1,42"
	for _, spec := range []string{"x", "x=http://127.0.0.1:1,pid", ok + ",model.openai=m", ok + ",header=A", ok + ",keys=k", ok + ",prefix=p"} {
		if _, err := parsePeer(spec); err == nil {
			t.Errorf("%s passed", spec)
		}
	}
}

func TestWrongAnswerVoidsAGatewaysFigures(t *testing.T) {
	w, r := workload{name: "agent", target: 2.5}, new(report)
	for name, samples := range map[string][]float64{"floor": {90, 100, 500}, "finis": {260}, "peer": {1}} {
		for _, v := range samples {
			r.add(w, name, "HTTP/1.1", []reading{{"", "µs", v}})
		}
	}
	r.Failures = []failure{{"agent", "peer", "wrong text"}}
	r.conclude()
	if x := r.row("agent"); x.Cells["peer"] != nil || x.Cells["finis"].Ratio != 2.6 || x.verdict() != "2.5× floor: MISSED" {
		t.Errorf("got %v, %s", x.Cells, x.verdict())
	}
}
