package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/finis/finis/bench/internal/mock"
	"github.com/finis/finis/bench/internal/proc"
	"github.com/finis/finis/bench/internal/wire"
)

// timeout is how long past its planned end a sample may run.
const timeout = 90 * time.Second

// A reading is one figure from one sample. A workload that has several names them with a suffix.
type reading struct {
	suffix, unit string
	value        float64
}

// measure runs one workload. The gateways take turns in each round, so that noise falls on all alike.
func (b *bench) measure(ctx context.Context, w workload, r *report) (err error) {
	if w.metric == roundTrips {
		return b.measureFar(ctx, w, r)
	}
	var running []*gateway
	defer func() {
		for _, g := range running {
			err = errors.Join(err, g.close())
		}
	}()
	for round := range b.rounds {
		// Memory is measured in a new process each time, since a heap seldom shrinks.
		if round == 0 || w.metric == memory {
			running, err = b.restart(ctx, w, running)
			if err != nil {
				return err
			}
		}
		for i := range running {
			g := running[(i+round)%len(running)]
			if r.failed(w, g.name) {
				continue
			}
			readings, protocol, err := b.sample(ctx, g, w, round == 0)
			g.failed = err != nil
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				log.Printf("%s: %s: %v", w.name, g.name, err)
				r.Failures = append(r.Failures, failure{w.name, g.name, err.Error()})
				continue
			}
			r.add(w, g.name, protocol, readings)
		}
	}
	return nil
}

// restart closes the old gateways, and starts those that take part in w.
func (b *bench) restart(ctx context.Context, w workload, old []*gateway) (running []*gateway, err error) {
	for _, g := range old {
		err = errors.Join(err, g.close())
	}
	for _, s := range b.starters {
		if err != nil || isYardstick(s.name) && w.baseline != "" {
			continue
		}
		var g *gateway
		g, err = s.start(ctx)
		if err != nil {
			return running, fmt.Errorf("start %s: %w", s.name, err)
		}
		g.name = s.name
		running = append(running, g)
	}
	return running, err
}

func (b *bench) sample(
	ctx context.Context,
	g *gateway,
	w workload,
	cold bool,
) (readings []reading, protocol string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 4*b.duration+time.Duration(w.tokens)*w.gap+timeout)
	defer cancel()
	l := b.newLoad(g, w)
	defer l.transport.CloseIdleConnections()
	if _, err := b.play(l.script); err != nil {
		return nil, "", err
	}
	// The next script ends the mock's open streams, and fetches what it saw.
	var ack mock.Ack
	release := func() error {
		got, err := b.play(mock.Script{})
		ack = cmp.Or(ack, got)
		return err
	}
	switch w.metric {
	case cpu:
		readings, err = b.sampleCPU(ctx, g, l, cmp.Or(w.connections, b.connections), cold)
	case memory:
		readings, err = b.sampleMemory(ctx, g, l, w.connections, release)
	case latency:
		readings, err = b.sampleLatency(ctx, l, b.newLoad(&gateway{url: b.mockURL, verbatim: true}, w), cold)
	}
	err = cmp.Or(release(), err)
	if ack.Fault != "" {
		err = errors.New("at the provider: " + ack.Fault)
	}
	g.owedMicroUSD += l.owedMicroUSD()
	return readings, ack.Protocol, err
}

func (b *bench) sampleCPU(ctx context.Context, g *gateway, l *load, connections int, cold bool) ([]reading, error) {
	var used [2]time.Duration
	var calls [2]int64
	// The first pass opens the connections, and in the first round it warms the gateway up.
	passes := [2]time.Duration{0, b.duration}
	if cold {
		passes[0] = b.duration
	}
	for i, d := range passes {
		err := l.saturate(ctx, connections, d)
		if err != nil {
			return nil, err
		}
		time.Sleep(50 * time.Millisecond) // work that follows the last answer counts too
		used[i], err = proc.CPU(g.pid)
		if err != nil {
			return nil, err
		}
		calls[i] = l.correct.Load()
	}
	if used[1] <= used[0] {
		return nil, fmt.Errorf("process %d did no work, so it is not the gateway", g.pid)
	}
	return []reading{{"", "µs", micros(used[1]-used[0]) / float64(calls[1]-calls[0])}}, nil
}

func (b *bench) sampleMemory(
	ctx context.Context,
	g *gateway,
	l *load,
	streams int,
	release func() error,
) ([]reading, error) {
	var size int64
	err := l.hold(ctx, streams, b.connections, func() (err error) {
		time.Sleep(l.script.Gap)
		size, err = proc.Resident(g.pid)
		if ended := l.correct.Load(); ended > 0 {
			err = fmt.Errorf("%d streams ended before all were open", ended)
		}
		return errors.Join(err, release())
	})
	return []reading{{"", "MB", float64(size) / 1e6}}, err
}

func (b *bench) sampleLatency(ctx context.Context, through, direct *load, cold bool) ([]reading, error) {
	defer direct.transport.CloseIdleConnections()
	direct.checker = through.checker // the mock follows the gateway's script
	warmUp := b.duration / 8
	if cold {
		warmUp = b.duration
	}
	var got [2]delays
	for i, l := range []*load{direct, through} {
		for _, d := range []time.Duration{warmUp, b.duration} {
			var err error
			got[i], err = l.arrive(ctx, b.rate, d)
			if err != nil {
				return nil, err
			}
		}
	}
	var readings []reading
	for _, p := range []float64{50, 99} {
		added := func(direct, through []float64) float64 { return quantile(through, p/100) - quantile(direct, p/100) }
		readings = append(readings,
			reading{fmt.Sprintf(" first token p%g", p), addedUnit, added(got[0].first, got[1].first)},
			reading{fmt.Sprintf(" between tokens p%g", p), addedUnit, added(got[0].between, got[1].between)})
	}
	return readings, nil
}

// plainDecode is the CPU time, in µs, that encoding/json takes to decode the agent request:
// a yardstick for what translating that request adds.
func plainDecode() (float64, error) {
	const times = 100
	body := wire.Anthropic.Request(wire.Rich(), wire.Anthropic.Model(), true)
	before, err := proc.CPU(os.Getpid())
	for range times {
		var tree any
		err = cmp.Or(err, json.Unmarshal(body, &tree))
	}
	after, afterErr := proc.CPU(os.Getpid())
	return micros(after-before) / times, cmp.Or(err, afterErr)
}
