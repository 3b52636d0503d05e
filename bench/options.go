package main

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// none, in place of a program, leaves it out of the run.
const none = "none"

type options struct {
	workloads                       []workload
	rounds, connections, mockPort   int
	duration                        time.Duration
	rate                            float64
	cores, loadCores                string
	finis, nginx, portkey, database string
	peers                           []*gateway
	cert, json, chart               string
	plain                           bool
}

func parseOptions() (*options, error) {
	o := new(options)
	names := flag.String(
		"workloads",
		"default",
		"`names`, with commas: default, agent, translated, burst, small, paced, "+
			"lone-agent, lone-small, memory, memory-agent, far, pairs, translating, "+
			"sizes, latency, own, all; far needs -database",
	)
	seconds := flag.Float64("seconds", 2, "length of a sample")
	flag.IntVar(&o.rounds, "rounds", 5, "samples of each gateway on each workload")
	flag.IntVar(&o.connections, "connections", 32, "calls in flight")
	flag.Float64Var(&o.rate, "rate", 50, "calls a second, for latency")
	flag.StringVar(&o.cores, "cores", "0", "the gateway's `cores`, with commas")
	flag.StringVar(&o.loadCores, "load-cores", "1", "the `cores` of the mock and the load generator")
	flag.StringVar(&o.finis, "finis", "", "finis `binary`, or none (default: build ../cmd/finis)")
	flag.StringVar(&o.database, "database", "", "finis's database `URL` (default: SQLite)")
	flag.StringVar(&o.nginx, "nginx", "nginx", "nginx `binary`, or none")
	flag.StringVar(&o.portkey, "portkey", "", "also run Portkey, installed into this `folder`")
	flag.Func("peer", "a running gateway: `name=URL,PID`[,key=K][,model[.DIALECT]=M]"+
		"[,header[.DIALECT]=Name:value][,prefix[.DIALECT]=/P]", o.addPeer)
	var own []workload
	flag.Func("request", "a request of your own, for the workloads named own: `DIALECT=FILE`", func(spec string) error {
		more, err := ownWorkloads(spec)
		own = append(own, more...)
		return err
	})
	flag.IntVar(&o.mockPort, "mock-port", 19400, "the mock provider's port on 127.0.0.1")
	flag.StringVar(&o.cert, "cert", "", "write the mock's certificate to this `file`, for a peer to trust")
	flag.BoolVar(&o.plain, "plain", false, "serve the mock over plain HTTP/1.1, not TLS and HTTP/2")
	flag.StringVar(&o.json, "json", "", "also write the report to this `file`")
	flag.StringVar(&o.chart, "chart", "", "run nothing, and print the report in this `file` as SVG")
	flag.Parse()

	o.duration = time.Duration(*seconds * float64(time.Second))
	coreList := regexp.MustCompile(`^\d+(,\d+)*$`)
	switch {
	case flag.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case o.rounds < 1 || o.connections < 1 || o.duration <= 0 || o.rate <= 0 || o.mockPort < 1:
		return nil, errors.New("-rounds, -connections, -seconds, -rate and -mock-port must be above zero")
	case o.plain && o.cert != "":
		return nil, errors.New("with -plain the mock has no certificate for -cert")
	case !coreList.MatchString(o.cores) || !coreList.MatchString(o.loadCores):
		return nil, errors.New("-cores and -load-cores take numbers with commas, such as 0,1")
	}
	var err error
	// The programs run in folders of their own.
	for _, path := range []*string{&o.finis, &o.portkey, &o.cert} {
		if *path != "" && *path != none {
			*path, err = filepath.Abs(*path)
			if err != nil {
				return nil, err
			}
		}
	}
	all := append(workloads(o.connections), own...)
	if o.database != "" {
		all = append(all, farWorkloads()...)
	}
	o.workloads, err = choose(all, *names)
	return o, err
}

func (o *options) addPeer(spec string) error {
	g, err := parsePeer(spec)
	if err != nil {
		return err
	}
	if slices.Contains([]string{"finis", "floor", "nginx", "portkey"}, g.name) ||
		slices.ContainsFunc(o.peers, func(p *gateway) bool { return p.name == g.name }) {
		return fmt.Errorf("the name %s is taken", g.name)
	}
	o.peers = append(o.peers, g)
	return nil
}

// String gives the settings that bear on the figures.
func (o *options) String() string {
	s := fmt.Sprintf("Median of %d × %v, %d connections, gateway on cores %s, load on cores %s",
		o.rounds, o.duration, o.connections, o.cores, o.loadCores)
	if slices.ContainsFunc(o.workloads, func(w workload) bool { return w.metric == latency }) {
		s += fmt.Sprintf(", latency at %g calls/s", o.rate)
	}
	if o.plain {
		s += ", plain HTTP to the provider"
	}
	if o.database != "" {
		s += ", finis on PostgreSQL"
	}
	return s
}
