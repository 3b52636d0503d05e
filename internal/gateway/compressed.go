package gateway

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/provider/wire"
)

// maxZstdWindow is the most that HTTP's use of zstd allows (RFC 9659).
const maxZstdWindow = 8 << 20

// zstdReaders saves each call the decoder's tables.
// With no concurrency a decoder has no goroutine, and needs no closing.
var zstdReaders = sync.Pool{New: func() any {
	r, _ := zstd.NewReader(nil, // fails only for a wrong option
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
	return r
}}

// contentCoding returns "gzip", "zstd" or nothing, or refuses any other.
func contentCoding(h http.Header) (string, *wire.Failure) {
	switch coding := strings.ToLower(strings.TrimSpace(strings.Join(h["Content-Encoding"], ","))); coding {
	case "", "identity":
		return "", nil
	case "gzip", "x-gzip":
		return "gzip", nil
	case "zstd":
		return coding, nil
	}
	return "", wire.Unsupported("Content-Encoding", "send the body as it is, or in gzip or zstd")
}

// decompress replaces the body with what it holds, within the same limit on size.
// It comes after the whole body has arrived, so that a slow caller holds no decoder.
func (c *call) decompress(coding string) *wire.Failure {
	packed := c.in.body
	defer packed.Release()
	c.in.body = nil
	c.in.memory.move(bodyPart, attemptPart)
	defer c.in.memory.drop(attemptPart)

	var source io.Reader
	var err error
	if coding == "zstd" {
		decoder := zstdReaders.Get().(*zstd.Decoder)
		defer zstdReaders.Put(decoder)
		defer func() { _ = decoder.Reset(nil) }() // it must not keep the body alive
		source = decoder
		err = decoder.Reset(bytes.NewReader(packed.B))
	} else {
		source, err = gzip.NewReader(bytes.NewReader(packed.B))
	}
	if err == nil {
		c.in.body, err = bufpool.ReadAll(source, -1, int(c.opts.MaxBody), c.roomForBody)
	}
	if refusal := c.bodyRefusal(err); refusal != nil {
		return refusal
	}
	if err != nil {
		return wire.Malformed("Content-Encoding", "the body is not valid "+coding)
	}
	return c.in.memory.resize(bodyPart, int64(cap(c.in.body.B)))
}
