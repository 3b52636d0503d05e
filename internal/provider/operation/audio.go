package operation

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A model that bills speech by the token makes about 1.4 of a character of English.
// Slow speech in a dense script makes more.
const (
	likelyTokensPer10Characters = 14
	mostTokensPerCharacter      = 16
)

var speech = &codec{
	measure: measureSpeech,
	answer:  shape{lastEvent: "speech.audio.done", raw: readAudio},
}

func measureSpeech(f *form, facts *wire.Facts) error {
	input, err := f.text("input")
	if err != nil {
		return err
	}
	characters := int64(utf8.RuneCountInString(input))
	facts.Stream = f.word("stream_format") == "sse"
	facts.Work = &wire.Work{
		Likely: wire.Amount{Input: wire.Tokens(facts.Size), Output: characters * likelyTokensPer10Characters / 10},
		Most: wire.Amount{
			Input:  facts.Size + templateTokens,
			Output: characters*mostTokensPerCharacter + templateTokens,
		},
		OutputMedium: llm.Audio,
	}
	facts.Work.Likely.Characters = characters
	facts.Work.Most.Characters = characters
	return nil
}

func readAudio(body []byte, to *wire.Reading) {
	to.Recognize()
	if len(body) == 0 {
		to.Empty()
		return
	}
	to.Finish(end.EndTurn, nil)
}

// The length of a compressed recording does not show without decoding it.
const (
	likelyBytesPerSecond = 8000 // 64 kbit/s
	leastBytesPerSecond  = 750  // Opus at its lowest
	// linkedSeconds is the allowance for a recording that is given by URL.
	linkedSeconds = 3600
)

// The tokens in a second of a recording, and of its transcript.
const (
	likelyAudioTokens, mostAudioTokens = 10, 32
	likelyTextTokens, mostTextTokens   = 4, 32
)

var transcription = &codec{
	measure: measureRecording,
	answer:  shape{result: "text", lastEvent: "transcript.text.done", raw: readTranscript, rawIsText: true},
}

func measureRecording(f *form, facts *wire.Facts) error {
	var likely, most, text int64
	for _, part := range f.fields {
		size := int64(len(part.value))
		if !part.isFile {
			text += size
		} else if rate := wavBytesPerSecond(part.value); rate > 0 {
			likely += size/rate + 1
			most += size/rate + 1
		} else {
			likely += size/likelyBytesPerSecond + 1
			most += size/leastBytesPerSecond + 1
		}
	}
	work := &wire.Work{InputMedium: llm.Audio}
	if most == 0 {
		work.OpenEnded = true
		most = linkedSeconds
		likely = linkedSeconds / 6
	}
	work.Likely = wire.Amount{Input: likely * likelyAudioTokens, Output: likely * likelyTextTokens}
	work.Likely.Seconds = likely
	work.Most = wire.Amount{Input: most*mostAudioTokens + text + templateTokens, Output: most * mostTextTokens}
	work.Most.Seconds = most
	facts.Stream = f.isTrue("stream")
	facts.Work = work
	return nil
}

// wavBytesPerSecond returns zero for anything but an uncompressed WAV file whose format comes first.
func wavBytesPerSecond(file []byte) int64 {
	const integers, floats, headerSize = 1, 3, 36
	if len(file) < headerSize || string(file[:4]) != "RIFF" || string(file[8:16]) != "WAVEfmt " {
		return 0
	}
	le := binary.LittleEndian
	if format := le.Uint16(file[20:]); format != integers && format != floats {
		return 0
	}
	channels, bits := int64(le.Uint16(file[22:])), int64(le.Uint16(file[34:]))
	return int64(le.Uint32(file[24:])) * min(channels, 64) * min(bits, 64) / 8
}

// readTranscript takes plain text or subtitles, which carry no usage. Silence gives an empty one.
func readTranscript(_ []byte, to *wire.Reading) {
	to.Recognize()
	to.Finish(end.EndTurn, nil)
}
