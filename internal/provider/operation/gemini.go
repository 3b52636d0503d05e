package operation

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// GeminiEmbeddings is a request for [Embeddings] that goes to Gemini's batchEmbedContents.
type GeminiEmbeddings struct {
	inputs int
	base64 bool
}

// EmbeddingsForGemini writes a request for [Embeddings] in Gemini's form, and returns the way back.
func EmbeddingsForGemini(dst, body []byte, model string) ([]byte, *GeminiEmbeddings, error) {
	f, err := readForm("", body)
	if err != nil {
		return dst, nil, err
	}
	dimensions, err := f.count("dimensions", 0)
	if err != nil {
		return dst, nil, err
	}
	texts, err := embeddingTexts(f.raw("input"))
	if err != nil {
		return dst, nil, err
	}
	dst = jsonx.AppendObject(dst, func(w *jsonx.Writer) {
		w.PutArray("requests", func() {
			for _, text := range texts {
				w.Object(func() { putEmbeddingRequest(w, model, text, dimensions) })
			}
		})
	})
	return dst, &GeminiEmbeddings{inputs: len(texts), base64: f.word("encoding_format") == "base64"}, nil
}

// maxEmbeddingInputs is OpenAI's own limit.
const maxEmbeddingInputs = 2048

// embeddingTexts returns the inputs as raw JSON strings.
func embeddingTexts(input []byte) (texts [][]byte, err error) {
	r := jsonx.Read(input)
	if r.Kind() == jx.String {
		return [][]byte{input}, nil
	}
	for range r.Array() {
		if r.Kind() != jx.String {
			return nil, wire.Unsupported("input", "Gemini embeds text, and not OpenAI's tokens: send strings")
		}
		texts = append(texts, r.Raw())
		if len(texts) > maxEmbeddingInputs {
			break
		}
	}
	if len(texts) == 0 || len(texts) > maxEmbeddingInputs {
		return nil, wire.Malformed("input", "this field must be a string, or a list of 1 to 2048")
	}
	return texts, nil
}

func putEmbeddingRequest(w *jsonx.Writer, model string, text []byte, dimensions int64) {
	w.Put("model", "models/"+strings.TrimPrefix(model, "models/"))
	w.PutObject("content", func() {
		w.PutArray("parts", func() {
			w.Object(func() { w.PutRaw("text", text) })
		})
	})
	if dimensions > 0 {
		w.PutInt("outputDimensionality", dimensions)
	}
}

// AppendAnswer writes Gemini's answer in OpenAI's form. It reports false unless each input has its vector.
func (g *GeminiEmbeddings) AppendAnswer(dst, answer []byte, model string, tokens int64) ([]byte, bool) {
	whole, vectors := true, 0
	dst = jsonx.AppendObject(dst, func(w *jsonx.Writer) {
		w.Put("object", "list")
		w.PutArray("data", func() {
			r := jsonx.Read(jsonx.Member(answer, "embeddings"))
			for i := range r.Array() {
				values := jsonx.Member(r.Raw(), "values")
				if !bytes.HasPrefix(values, []byte("[")) || elements(values) == 0 {
					whole = false
					break
				}
				vectors++
				w.Object(func() { g.putVector(w, i, values) })
			}
		})
		w.Put("model", model)
		w.PutObject("usage", func() {
			w.PutInt("prompt_tokens", tokens)
			w.PutInt("total_tokens", tokens)
		})
	})
	return dst, whole && vectors == g.inputs
}

func (g *GeminiEmbeddings) putVector(w *jsonx.Writer, index int, values []byte) {
	w.Put("object", "embedding")
	w.PutInt("index", int64(index))
	if !g.base64 {
		w.PutRaw("embedding", values)
		return
	}
	var packed []byte
	r := jsonx.Read(values)
	for range r.Array() {
		packed = binary.LittleEndian.AppendUint32(packed, math.Float32bits(float32(r.Float())))
	}
	w.Put("embedding", base64.StdEncoding.EncodeToString(packed))
}
