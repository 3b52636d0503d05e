package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/finis/finis/bench/internal/mock"
	"github.com/finis/finis/bench/internal/wire"
)

// A load sends one workload's request to one gateway, and checks every answer.
type load struct {
	transport *http.Transport
	url       string
	header    http.Header
	body      []byte
	tokens    int // in each answer
	script    mock.Script
	checker   wire.Checker
	correct   atomic.Int64
}

func (b *bench) newLoad(g *gateway, w workload) *load {
	if g.verbatim {
		w.provider = w.caller
	}
	model, base := g.model(w.provider), g.url
	if w.provider == w.caller {
		base += g.prefixes[w.caller]
	}
	l := &load{
		transport: &http.Transport{MaxIdleConnsPerHost: 1 << 16, DisableCompression: true, TLSClientConfig: b.trust},
		url:       base + w.caller.Path(model),
		header:    w.caller.Header(g.key),
		tokens:    w.tokens,
	}
	var expect wire.Manifest
	if w.own != nil {
		l.body = w.own(model)
	} else {
		l.body, expect = w.caller.Request(w.content(), model, !w.buffered), w.content().Manifest()
	}
	maps.Copy(l.header, g.headers[w.provider])
	answer := wire.NewAnswer(w.tokens, len(l.body)/4)
	l.script = mock.Script{Dialect: w.provider, Expect: expect, Answer: answer, Stream: !w.buffered, Gap: w.gap}
	l.checker = w.caller.Checker(answer, !w.buffered)
	return l
}

// owedMicroUSD is what the correct calls cost.
func (l *load) owedMicroUSD() int64 {
	return l.correct.Load() * int64(l.script.Answer.Input*inputPrice+l.tokens*outputPrice)
}

// call makes one call and leaves its answer in buf. It tells progress, if set, each time that bytes arrive.
func (l *load) call(ctx context.Context, buf *bytes.Buffer, progress func()) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.url, bytes.NewReader(l.body))
	if err != nil {
		return err
	}
	req.Header = l.header
	resp, err := l.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	buf.Reset()
	if progress == nil {
		_, err = buf.ReadFrom(resp.Body)
	} else {
		_, err = io.Copy(watcher{buf, progress}, resp.Body)
	}
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d: %.300q", resp.StatusCode, buf)
	}
	if err := l.checker.Check(buf.Bytes(), l.correct.Load()%mock.DeepEvery == 0); err != nil {
		return fmt.Errorf("%w, in an answer that ends %q", err, buf.Bytes()[max(buf.Len()-700, 0):])
	}
	l.correct.Add(1)
	return nil
}

type watcher struct {
	buf      *bytes.Buffer
	progress func()
}

func (w watcher) Write(p []byte) (int, error) {
	defer w.progress()
	return w.buf.Write(p)
}

// saturate keeps connections busy for d, and lets the last calls finish. The first wrong answer ends it.
func (l *load) saturate(ctx context.Context, connections int, d time.Duration) error {
	group, ctx := errgroup.WithContext(ctx)
	deadline := time.Now().Add(d)
	for range connections {
		group.Go(func() error {
			for buf := new(bytes.Buffer); ; {
				if err := l.call(ctx, buf, nil); err != nil || time.Now().After(deadline) {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// hold opens streams, at most ramp at a time, calls open once all have begun, and waits for their ends.
func (l *load) hold(ctx context.Context, streams, ramp int, open func() error) error {
	group, ctx := errgroup.WithContext(ctx)
	opening := make(chan struct{}, ramp)
	var begun sync.WaitGroup
	for range streams {
		opening <- struct{}{}
		begun.Add(1)
		group.Go(func() error {
			begin := sync.OnceFunc(func() { <-opening; begun.Done() })
			defer begin()
			return l.call(ctx, new(bytes.Buffer), begin)
		})
	}
	begun.Wait()
	group.Go(open)
	return group.Wait()
}

// delays are the times to first tokens and between tokens, in µs.
type delays struct{ first, between []float64 }

// arrive starts calls on a timetable, whether or not earlier ones have ended. A call's time counts from
// when it was due, so a stall cannot hide the calls that it delays.
func (l *load) arrive(ctx context.Context, perSecond float64, d time.Duration) (delays, error) {
	group, ctx := errgroup.WithContext(ctx)
	var mu sync.Mutex
	var all delays
	start := time.Now()
	for at := time.Duration(0); at < d && ctx.Err() == nil; at += time.Duration(float64(time.Second) / perSecond) {
		due := start.Add(at)
		time.Sleep(time.Until(due))
		group.Go(func() error {
			var buf bytes.Buffer
			var sizes []int
			var times []time.Time
			if err := l.call(
				ctx,
				&buf,
				func() { sizes, times = append(sizes, buf.Len()), append(times, time.Now()) },
			); err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			previous, into := due, &all.first
			for end := range l.checker.Tokens(buf.Bytes()) {
				read, _ := slices.BinarySearch(sizes, end)
				*into = append(*into, micros(times[read].Sub(previous)))
				previous, into = times[read], &all.between
			}
			return nil
		})
	}
	err := group.Wait()
	return all, err
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	at := q * float64(len(sorted)-1)
	low := int(at)
	return sorted[low] + (sorted[min(low+1, len(sorted)-1)]-sorted[low])*(at-float64(low))
}
