// Package supervised runs real coding agents under the real finis, against a
// scripted provider, and keeps the tables in docs/testing.md true.
//
//	go test ./agents/supervised                  a part that covers every agent
//	go test ./agents/supervised -all -timeout 0  every cell
//	go test ./agents/supervised -all -update -timeout 0
//
// The benchmarks need a network with only loopback:
//
//	unshare -rn sh -c 'ip link set lo up && go test ./agents/supervised -run - -bench . -benchtime 9x'
package supervised
