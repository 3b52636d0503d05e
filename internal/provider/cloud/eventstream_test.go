package cloud

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aws/smithy-go/eventstream"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
)

func frame(payload string, headers ...string) []byte {
	m := eventstream.Message{Payload: []byte(payload)}
	for pair := range slices.Chunk(headers, 2) {
		m.Headers.Set(pair[0], eventstream.StringValue(pair[1]))
	}
	var b bytes.Buffer
	if err := eventstream.NewEncoder().Encode(&b, m); err != nil {
		panic(err)
	}
	return b.Bytes()
}

func event(name, payload string) []byte {
	return frame(payload, ":message-type", "event", ":event-type", name)
}

func chunk(payload string) []byte {
	return event("chunk", `{"bytes":"`+base64.StdEncoding.EncodeToString([]byte(payload))+`"}`)
}

// streams has a whole answer for a model of each of Bedrock's two APIs.
var streams = map[string][][]byte{
	"nova": {
		event("messageStart", `{"role":"assistant"}`),
		event("contentBlockDelta", "{\"contentBlockIndex\":0,\r\n\n\"delta\":{\"text\":\"Hi\"}}"),
		event("messageStop", `{"stopReason":"end_turn"}`),
		event("metadata", `{"usage":{"inputTokens":3,"outputTokens":1}}`),
	},
	"claude": {
		chunk(`{"type":"message_start","message":{"type":"message","usage":{"input_tokens":3}}}`),
		chunk(`{"type":"content_block_delta","index":0,"delta":{"text":"Hi"}}`),
		chunk(`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":1}}`),
		chunk(`{"type":"message_stop"}`),
	},
}

func play(t testing.TB, model string, stream io.Reader) *exchange.Result {
	return (&trip{cloud: Bedrock, settings: inOhio, model: model, stream: true, answer: stream}).run(t)
}

func TestAnExceptionAnywhereInAStreamIsItsEnding(t *testing.T) {
	exception := func(name, message string) []byte {
		return frame(`{"message":"`+message+`"}`, ":message-type", "exception", ":exception-type", name)
	}
	for _, c := range []struct {
		native string
		frame  []byte
		want   end.Reason
	}{
		{"ThrottlingException", exception("throttlingException", "Too many requests"), end.RateLimit},
		{"ThrottlingException", exception("throttlingException", "Too many tokens per day"), end.UsageLimit},
		{"ServiceUnavailableException", exception("serviceUnavailableException", ""), end.Overloaded},
		{"ModelTimeoutException", exception("modelTimeoutException", ""), end.Timeout},
		{"ModelStreamErrorException", exception("modelStreamErrorException", ""), end.Error},
		{"InternalServerException", exception("internalServerException", ""), end.Error},
		{
			"ValidationException", exception("validationException", "Input is too long for requested model."),
			end.ContextWindow,
		},
		{"InternalError", frame("", ":message-type", "error", ":error-code", "InternalError"), end.Error},
	} {
		t.Run(c.native+" "+string(c.want), func(t *testing.T) {
			for model, frames := range streams {
				for at := range frames {
					res := play(
						t,
						model,
						bytes.NewReader(slices.Concat(slices.Insert(slices.Clone(frames), at, c.frame)...)),
					)
					if res.Ending.Reason != c.want || res.Ending.Native != c.native || res.Answered {
						t.Errorf("%s, before frame %d: %s (%s)", model, at, res.Ending.Reason, res.Ending.Native)
					}
				}
			}
		})
	}
}

func TestAGuardrailsMessageIsNoAnswer(t *testing.T) {
	const intervened = `"amazon-bedrock-guardrailAction":"INTERVENED"`
	frames := slices.Clone(streams["claude"])
	frames[3] = chunk(`{"type":"message_stop",` + intervened + `}`)
	const whole = `{"type":"message","content":[{"type":"text","text":"Sorry."}],"stop_reason":"end_turn",`
	buffered := func(answer string) *exchange.Result {
		return (&trip{cloud: Bedrock, settings: inOhio, model: "claude", answer: strings.NewReader(answer)}).run(t)
	}
	if res := play(t, "claude", bytes.NewReader(slices.Concat(frames...))); res.Ending.Reason != end.Refusal {
		t.Errorf("streamed: %v", res.Ending)
	}
	if res := buffered(whole + intervened + `}`); res.Ending.Reason != end.Refusal {
		t.Errorf("buffered: %v", res.Ending)
	}
	if res := buffered(whole + `"amazon-bedrock-guardrailAction":"NONE"}`); res.Ending.Reason != end.EndTurn {
		t.Errorf("with no action: %v", res.Ending)
	}
}

func TestAStreamThatIsCutOrCorruptIsNoSuccess(t *testing.T) {
	for model, frames := range streams {
		t.Run(model, func(t *testing.T) { damage(t, model, slices.Concat(frames...), 1) })
	}
	t.Run("recordings", func(t *testing.T) {
		for _, c := range testenv.CloudCaptures(t) {
			model := "nova"
			if strings.Contains(c.Door, "invoke") {
				model = "claude"
			}
			if strings.HasSuffix(c.File, ".bin") {
				t.Run(c.File, func(t *testing.T) { damage(t, model, c.Body, 17) })
			}
		}
	})
}

// damage cuts a whole stream at each byte, and changes one byte in every stride.
func damage(t *testing.T, model string, whole []byte, stride int) {
	res := play(t, model, iotest.OneByteReader(bytes.NewReader(whole)))
	if !res.Ending.Finished() || res.Usage.Source != llm.Reported {
		t.Fatalf("undamaged: %v with %+v", res.Ending, res.Usage)
	}
	for at := range whole {
		var cut io.Reader = bytes.NewReader(whole[:at])
		if at%2 == 1 {
			cut = io.MultiReader(cut, iotest.ErrReader(errors.New("reset")))
		}
		if res := play(t, model, cut); res.Ending.Reason != end.Disconnected || res.Answered {
			t.Fatalf("cut at %d: %v", at, res.Ending)
		}
		if at%stride != 0 {
			continue
		}
		changed := bytes.Clone(whole)
		changed[at] ^= 1 << (at % 8)
		if res := play(t, model, bytes.NewReader(changed)); res.Ending.Code != end.MalformedResponse || res.Answered {
			t.Fatalf("changed at %d: %v", at, res.Ending)
		}
	}
}

// The checksums are put right, or the fuzzer would never get past them.
func FuzzEventStream(f *testing.F) {
	for _, frames := range streams {
		for _, one := range frames {
			headers := binary.BigEndian.Uint32(one[4:])
			f.Add(one[12:len(one)-4], uint16(headers))
		}
	}
	f.Fuzz(func(t *testing.T, content []byte, headers uint16) {
		one := binary.BigEndian.AppendUint32(nil, uint32(len(content)+16))
		one = binary.BigEndian.AppendUint32(one, uint32(headers))
		one = append(binary.BigEndian.AppendUint32(one, crc32.ChecksumIEEE(one)), content...)
		one = binary.BigEndian.AppendUint32(one, crc32.ChecksumIEEE(one))
		for model, frames := range streams {
			// One frame cannot give both the stop reason and the end, unless it is Converse's last and holds both.
			res := play(t, model, bytes.NewReader(slices.Concat(frames[0], frames[1], one)))
			if res.Ending.Finished() && !bytes.Contains(content, []byte("metadata")) {
				t.Errorf("%s finished", model)
			}
			if res := play(t, model, bytes.NewReader(content)); res.Ending.Finished() {
				t.Errorf("%s finished on bytes with no checksum", model)
			}
		}
	})
}
