package operation

import (
	"bytes"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

func TestEmbeddings(t *testing.T) {
	if _, err := Embeddings.Codec.Scan(wire.Endpoint{}, "", []byte(`{"model":"a","model":"b"}`)); err == nil {
		t.Error("two models passed")
	}
	in, err := Embeddings.Codec.Scan(wire.Endpoint{}, "", []byte(`{"input":[[1, 2]],"model":"e"}`))
	if err != nil {
		t.Fatal(err)
	}
	target := wiretest.Target(false)
	target.Op = Embeddings
	pieces, _ := in.Splice(target)
	if got := bytes.Join(pieces, nil); in.Facts().Model != "e" || string(got) != `{"input":[[1, 2]],"model":"acme-small"}` {
		t.Errorf("got %s", got)
	}
	for body, want := range map[string]end.Reason{
		`{"data":[{"embedding":[0.5]}],"usage":{"total_tokens":2}}`: end.EndTurn,
		`{"error":{"code":429},"usage":{"prompt_tokens":2}}`:        end.RateLimit,
		`{"usage":{"prompt_tokens":2}}`:                             end.Error,
	} {
		var r wire.Reading
		r.Body(Embeddings.Codec.NewDecoder(&r), []byte(body))
		if o := r.Judge(wire.Circumstances{Target: target}); o.Ending.Reason != want || o.Usage != (llm.Usage{Input: 2, Source: llm.Reported}) {
			t.Errorf("%s: got %+v", body, o)
		}
	}
}
