package llama

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
)

// Window is the model's context window, in tokens. A letter is one token.
const Window = 512

const (
	width       = 32
	hidden      = 64
	alignment   = 32
	firstLetter = 3 + 256
	vocabulary  = firstLetter + 26
)

// GGUF's codes for the types of values.
const (
	typeUint32  uint32 = 4
	typeInt32   uint32 = 5
	typeFloat32 uint32 = 6
	typeString  uint32 = 8
	typeArray   uint32 = 9
)

// Model returns a GGUF file of 120 KB, whose model writes letters and never stops.
func Model() []byte { return model(false) }

// model is one that, if it stops, is a little likelier to do so than to write any one letter.
func model(stops bool) []byte { return encodeModel(metadata(false), tensors(stops)) }

func encodeModel(settings [][]byte, weights []tensor) []byte {
	file := encode([]byte("GGUF"), uint32(3), uint64(len(weights)), uint64(len(settings)))
	for _, s := range settings {
		file = append(file, s...)
	}
	var data []byte
	for _, t := range weights {
		const float32Tensor = uint32(0)
		file = encode(file, t.name+".weight", uint32(len(t.shape)), t.shape, float32Tensor, uint64(len(data)))
		count := 1
		for _, n := range t.shape {
			count *= int(n)
		}
		for i := range count {
			data = encode(data, t.weight(i))
		}
		data = pad(data)
	}
	return append(pad(file), data...)
}

// metadata gives the vocabulary. Without a token for the space, which every real model has, that takes three.
func metadata(hasSpace bool) [][]byte {
	const normal, unknown, control, rawByte = 1, 2, 3, 6
	tokens, kinds := []any{"<unk>", "<s>", "</s>"}, []int32{unknown, control, control}
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, rawByte)
	}
	if hasSpace { // in the place of a control character that no test sends
		tokens[3+1] = "\u2581"
		kinds[3+1] = normal
	}
	for letter := 'a'; letter <= 'z'; letter++ {
		tokens, kinds = append(tokens, string(letter)), append(kinds, normal)
	}
	number := func(name string, n uint32) []byte { return encode(nil, "llama."+name, typeUint32, n) }
	list := func(name string, kind uint32, items ...any) []byte {
		return encode(encode(nil, "tokenizer.ggml."+name, typeArray, kind, uint64(vocabulary)), items...)
	}
	return [][]byte{
		encode(nil, "general.architecture", typeString, "llama"),
		number("context_length", Window), number("embedding_length", width), number("block_count", 1),
		number("feed_forward_length", hidden), number("attention.head_count", 4),
		encode(nil, "llama.attention.layer_norm_rms_epsilon", typeFloat32, float32(1e-5)),
		encode(nil, "tokenizer.ggml.model", typeString, "llama"),
		list("tokens", typeString, tokens...),
		list("scores", typeFloat32, make([]float32, vocabulary)),
		list("token_type", typeInt32, kinds),
	}
}

type tensor struct {
	name   string
	shape  []uint64
	weight func(i int) float32
}

func tensors(stops bool) []tensor {
	random := rand.New(rand.NewPCG(1, 1))
	one := func(int) float32 { return 1 }
	small := func(int) float32 { return (random.Float32() - 0.5) / 50 }
	letters := func(i int) float32 {
		const endToken = 2
		if stops && i/width == endToken {
			return 1.01
		}
		if i/width >= firstLetter {
			return 1
		}
		return -1
	}
	norm, square := []uint64{width}, []uint64{width, width}
	return []tensor{
		{
			"token_embd",
			[]uint64{width, vocabulary},
			one,
		},
		{"output_norm", norm, one},
		{"output", []uint64{width, vocabulary}, letters},
		{"blk.0.attn_norm", norm, one},
		{"blk.0.attn_q", square, small},
		{"blk.0.attn_k", square, small},
		{"blk.0.attn_v", square, small},
		{"blk.0.attn_output", square, small},
		{"blk.0.ffn_norm", norm, one},
		{"blk.0.ffn_gate", []uint64{width, hidden}, small},
		{"blk.0.ffn_up", []uint64{width, hidden}, small},
		{"blk.0.ffn_down", []uint64{hidden, width}, small},
	}
}

// encode appends strings, and values of a fixed size.
func encode(dst []byte, values ...any) []byte {
	for _, v := range values {
		var err error
		if s, ok := v.(string); ok {
			dst = append(encode(dst, uint64(len(s))), s...)
			continue
		}
		dst, err = binary.Append(dst, binary.LittleEndian, v)
		if err != nil {
			panic(err)
		}
	}
	return dst
}

func pad(b []byte) []byte { return slices.Concat(b, make([]byte, -len(b)&(alignment-1))) }
