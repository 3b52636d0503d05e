package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/finis/finis/bench/internal/wire"
)

type metric int

const (
	cpu metric = iota
	memory
	latency
	roundTrips
)

// A workload is one kind of call and what is measured about it.
type workload struct {
	name             string
	metric           metric
	caller, provider wire.Dialect
	content          func() wire.Conversation
	own              func(model string) []byte // the user's request, in place of content
	tokens           int
	buffered         bool
	gap              time.Duration // between tokens
	connections      int           // zero leaves it to -connections
	target           float64       // the most that finis may cost, as a multiple of the baseline
	baseline         string        // the workload that each gateway is compared with; empty means the yardstick
	replicas, keys   int           // for roundTrips
}

func agentOf(size int) func() wire.Conversation {
	return sync.OnceValue(func() wire.Conversation { return wire.Agent(size) })
}

// workloads lists them all. Names without a slash make up the default run.
func workloads(connections int) []workload {
	const chat, anthropic = wire.Chat, wire.Anthropic
	agent, small := agentOf(wire.AgentBytes), wire.Small
	all := []workload{
		{name: "agent", caller: anthropic, provider: anthropic, content: agent, tokens: 20, target: 1.3},
		{name: "translated", caller: chat, provider: anthropic, content: small, tokens: 200, target: 1.5},
		{name: "burst", caller: chat, provider: chat, content: small, tokens: 200, target: 1.3},
		{name: "small", caller: chat, provider: chat, content: small, tokens: 20, buffered: true, target: 1.3},
		{name: "paced", caller: chat, provider: chat, content: small, tokens: 200, target: 1.15,
			gap: 10 * time.Millisecond, connections: 64},
		{name: "lone-agent", caller: anthropic, provider: anthropic, content: agent, tokens: 20, target: 1.5,
			connections: 1},
		{name: "lone-small", caller: chat, provider: chat, content: small, tokens: 20, buffered: true, target: 1.5,
			connections: 1},
		{name: "memory", metric: memory, caller: chat, provider: chat, content: small, tokens: 200, target: 1.1,
			gap: time.Second, connections: 2000},
		{
			name:        "memory-agent",
			metric:      memory,
			caller:      anthropic,
			provider:    anthropic,
			content:     agent,
			tokens:      200,
			target:      0.5,
			gap:         time.Second,
			connections: 500,
		},
		{name: "latency/agent", metric: latency, caller: anthropic, provider: anthropic, content: agent, tokens: 20,
			gap: 10 * time.Millisecond},
		{name: "translating/none", caller: anthropic, provider: anthropic, content: agent, tokens: 20},
		{name: "translating/messages-request", caller: anthropic, provider: chat, content: agent, tokens: 20},
		{name: "translating/chat-request", caller: chat, provider: anthropic, content: agent, tokens: 20},
		{name: "sizes/300B", caller: anthropic, provider: anthropic, content: small, tokens: 20},
	}
	for _, kb := range []int{3, 20, 200, 2000, 20_000} {
		all = append(all, workload{
			name: fmt.Sprintf(
				"sizes/%dKB",
				kb,
			),
			caller:      anthropic,
			provider:    anthropic,
			content:     agentOf(kb * 1000),
			tokens:      20,
			connections: min(connections, 80_000/kb), // at most 80 MB in flight
		})
	}
	return slices.Concat(all, pairs("pairs/agent/", sync.OnceValue(wire.Rich), 20), pairs("pairs/burst/", small, 200))
}

// farWorkloads have PostgreSQL a network hop away. All their keys are under one team.
func farWorkloads() []workload {
	far := func(name string, replicas, callers, keys int, target float64) workload {
		return workload{
			name: "far/" + name, metric: roundTrips, caller: wire.Chat, provider: wire.Chat, content: wire.Small,
			tokens: 20, buffered: true, replicas: replicas, connections: callers, keys: keys, target: target,
		}
	}
	return []workload{
		far("lone", 1, 1, 1, 2.5),
		far("one-key", 3, 18, 1, 4),
		far("one-team", 3, 18, 18, 4),
		far("2-replicas", 2, 12, 12, 0),
		far("4-replicas", 4, 24, 24, 0),
		far("8-replicas", 8, 48, 48, 0),
	}
}

// yardstick names the gateway that the others are compared with.
func (w workload) yardstick() string {
	if w.metric == memory {
		return "nginx"
	}
	return "floor"
}

// pairs names each pair as the answer travels: from the provider to the caller.
func pairs(prefix string, content func() wire.Conversation, tokens int) (all []workload) {
	for _, provider := range wire.Dialects {
		for _, caller := range wire.Dialects {
			all = append(all, workload{
				name: fmt.Sprintf("%s%s-to-%s", prefix, provider, caller), caller: caller, provider: provider,
				content: content, tokens: tokens, target: 2, baseline: prefix + "anthropic-to-chat",
			})
		}
	}
	return all
}

// choose returns the workloads that names select, and those that they are compared with.
func choose(all []workload, names string) ([]workload, error) {
	chosen := map[string]bool{}
	for name := range strings.SplitSeq(names, ",") {
		found := false
		for _, w := range all {
			if name == "all" || name == w.name || strings.HasPrefix(w.name, name+"/") ||
				name == "default" && !strings.Contains(w.name, "/") {
				found = true
				chosen[w.name] = true
				chosen[w.baseline] = true
			}
		}
		if !found {
			return nil, fmt.Errorf("no workload is named %q", name)
		}
	}
	return slices.DeleteFunc(all, func(w workload) bool { return !chosen[w.name] }), nil
}
