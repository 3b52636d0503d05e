package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/finis/finis/bench/internal/delay"
)

const (
	// farRoundTrip is about that between two zones of a cloud.
	farRoundTrip = 4500 * time.Microsecond
	// farAnswerTime is how long the provider takes.
	farAnswerTime = 50 * time.Millisecond
	roundTripUnit = "round trips"
)

// A cluster is replicas of finis that share a database, a network hop away.
type cluster struct {
	hop      *delay.Proxy
	replicas []*gateway
	accounts *accounts
}

// measureFar counts the round trips to the database that the median call waits for.
func (b *bench) measureFar(ctx context.Context, w workload, r *report) error {
	if b.database == "" || b.finis == none {
		return errors.New("it needs finis and -database")
	}
	c := new(cluster)
	defer c.stop()
	if err := b.startCluster(ctx, c, w); err != nil {
		return err
	}
	callers := make([]*load, w.connections)
	direct := make([]*load, w.connections)
	for i := range callers {
		g := *c.replicas[i%len(c.replicas)]
		g.key = c.accounts.keys[i%w.keys]
		callers[i] = b.newLoad(&g, w)
		direct[i] = b.newLoad(&gateway{url: b.mockURL, verbatim: true}, w)
		direct[i].checker = callers[i].checker // the mock follows the gateway's script
	}
	script := callers[0].script
	script.Delay = farAnswerTime
	if _, err := b.play(script); err != nil {
		return err
	}
	for round := range b.rounds + 1 {
		without, directErr := medianCall(ctx, direct, b.duration/2)
		c.hop.RoundTrip()
		with, err := medianCall(ctx, callers, b.duration)
		if err := cmp.Or(directErr, err); err != nil {
			return err
		}
		if round > 0 { // the first warms up
			r.add(w, "finis", "", []reading{{"", roundTripUnit, (with - without) / micros(c.hop.RoundTrip())}})
		}
	}
	var owed int64
	for _, l := range callers {
		owed += l.owedMicroUSD()
	}
	return c.accounts.audit(owed)
}

func (b *bench) startCluster(ctx context.Context, c *cluster, w workload) error {
	database, err := url.Parse(b.database)
	if err != nil || database.Port() == "" {
		return errors.New("-database must be a URL with a host and a port")
	}
	c.hop, err = delay.Start(database.Host, farRoundTrip)
	if err != nil {
		return err
	}
	database.Host = c.hop.Addr()
	var last *site
	for i := range w.replicas {
		g, s, err := b.serveFinis(ctx, database.String())
		if err != nil {
			return fmt.Errorf("start replica %d: %w", i+1, err)
		}
		c.replicas = append(c.replicas, g)
		last = s
	}
	c.accounts, err = b.openAccounts(last, w.keys)
	return err
}

func (c *cluster) stop() {
	for _, g := range c.replicas {
		g.stop()
	}
	if c.hop != nil {
		c.hop.Close()
	}
}

// medianCall has each caller make one call after another for d, and returns their median time in µs.
func medianCall(ctx context.Context, callers []*load, d time.Duration) (float64, error) {
	group, ctx := errgroup.WithContext(ctx)
	deadline := time.Now().Add(d)
	var mu sync.Mutex
	var times []float64
	for _, l := range callers {
		group.Go(func() error {
			var buf bytes.Buffer
			for time.Now().Before(deadline) {
				began := time.Now()
				if err := l.call(ctx, &buf, nil); err != nil {
					return err
				}
				mu.Lock()
				times = append(times, micros(time.Since(began)))
				mu.Unlock()
			}
			return nil
		})
	}
	err := group.Wait()
	return quantile(times, 0.5), err
}
