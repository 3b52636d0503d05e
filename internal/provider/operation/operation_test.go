package operation

import (
	"bytes"
	"mime/multipart"
	"slices"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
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
	got := bytes.Join(pieces, nil)
	if in.Facts().Model != "e" || string(got) != `{"input":[[1, 2]],"model":"acme-small"}` {
		t.Errorf("got %s", got)
	}
	for body, want := range map[string]end.Reason{
		`{"data":[{"embedding":[0.5]}],"usage":{"total_tokens":2}}`: end.EndTurn,
		`{"error":{"code":429},"usage":{"prompt_tokens":2}}`:        end.RateLimit,
		`{"usage":{"prompt_tokens":2}}`:                             end.Error,
	} {
		var r wire.Reading
		r.Body(Embeddings.Codec.NewDecoder(&r), []byte(body))
		o := r.Judge(wire.Circumstances{Target: target})
		if o.Ending.Reason != want || o.Usage != (llm.Usage{Input: 2, Source: llm.Reported}) {
			t.Errorf("%s: got %+v", body, o)
		}
	}
}

const formType = "multipart/form-data; boundary=B"

func part(disposition, content string) string {
	return "--B\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + content + "\r\n"
}

var forms = map[string]string{
	"a second model":           part(`name="model"`, "a") + part(`name="model"`, "b") + "--B--",
	"another letter case":      part(`name="model"`, "a") + part(`name="Model"`, "b") + "--B--",
	"a name in two encodings":  part(`name="model"`, "a") + part(`name="model"; name*=UTF-8''x`, "b") + "--B--",
	"a part inside a file":     part(`name="model"`, "a") + part(`name="f"`, "x\n--B\nname: model\n\nb") + "--B--",
	"a form that is cut short": part(`name="model"`, "a") + part(`name="file"`, "x"),
	"no boundary at all":       "model=a",
}

func TestAFormThatCouldBeReadTwoWaysIsRefused(t *testing.T) {
	for name, body := range forms {
		t.Run(name, func(t *testing.T) {
			if _, err := Transcriptions.Codec.Scan(wire.Endpoint{}, formType, []byte(body)); err == nil {
				t.Error("it passed")
			}
		})
	}
}

// Whatever finis accepts, the standard library finds in the spliced body one model, which is the route's.
func FuzzAProviderSeesOnlyTheRoutesModel(f *testing.F) {
	f.Add(part(`name="file"; filename="a.wav"`, "RIFF\r\n\r\n") + part(`name="model"`, "m") + "--B--\r\n")
	for _, body := range forms {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		in, err := Transcriptions.Codec.Scan(wire.Endpoint{}, formType, []byte(body))
		if err != nil {
			return
		}
		pieces, _ := in.Splice(wiretest.Target(false))
		form, err := multipart.NewReader(bytes.NewReader(bytes.Join(pieces, nil)), "B").ReadForm(1 << 30)
		if err == nil && !slices.Equal(form.Value["model"], []string{"acme-small"}) {
			t.Errorf("the provider sees the models %q", form.Value["model"])
		}
	})
}

func FuzzEveryCodec(f *testing.F) {
	f.Add(`{"model":"m","n":2,"size":"2048x2048","input":"hi","prompt":["a",[1]],"documents":["a"],"stream":true}`)
	f.Add(`{"type":"image_generation.completed","data":[{}],"text":"","usage":{"seconds":3,"output_tokens":9}}`)
	f.Add(`{"choices":[{"text":"a","finish_reason":"length"}],"meta":{"billed_units":{"search_units":1}}}`)
	f.Fuzz(func(t *testing.T, data string) {
		for _, op := range all {
			target := wiretest.Target(false)
			target.Op = op
			if in, err := op.Codec.Scan(wire.Endpoint{Op: op}, "", []byte(data)); err == nil {
				pieces, _ := in.Splice(target)
				if spliced := bytes.Join(pieces, nil); len(spliced) > 0 && jsonx.Check(spliced) != nil {
					t.Errorf("%s sends %s", op.Path, spliced)
				}
				w := in.Facts().Work
				if w != nil && (w.Most.Input < w.Likely.Input || w.Most.Output < w.Likely.Output) {
					t.Errorf("%s is held for less than it is likely to use: %+v", op.Path, w)
				}
			}
			var r wire.Reading
			r.Body(op.Codec.NewDecoder(&r), []byte(data))
			o := r.Judge(wire.Circumstances{Target: target})
			if o.Ending.Finished() && jsonx.Check([]byte(data)) != nil {
				t.Errorf("%s takes broken JSON for an answer", op.Path)
			}
		}
	})
}
