package testenv

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const offlineVar = "FINIS_TEST_OFFLINE"

// Offline runs the test again in a network namespace with only loopback, and
// an environment built from nothing. It returns true there; outside, it takes
// over that run's result and returns false. Begin a test with
//
//	if !testenv.Offline(t) {
//		return
//	}
func Offline(t *testing.T) bool {
	t.Helper()
	if os.Getenv(offlineVar) != "" {
		return true
	}
	unshare, ip := System(t, "unshare"), System(t, "ip")
	args := []string{"-n"}
	if os.Geteuid() != 0 {
		args = []string{"-rn"}
	}
	if exec.Command(unshare, args[0], ip, "link", "set", "lo", "up").Run() != nil {
		Missing(t, "a network namespace (unshare -n)")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	args = append(args, "sh", "-c", `"$0" link set lo up && exec "$@"`, ip, self, "-test.v", "-test.run="+pattern(t))
	cmd := exec.CommandContext(t.Context(), unshare, args...)
	cmd.Env = append(Env(t), offlineVar+"=1")
	for _, kv := range os.Environ() {
		if strings.HasPrefix(kv, "FINIS_TEST_") {
			cmd.Env = append(cmd.Env, kv)
		}
	}
	out, err := cmd.CombinedOutput()
	switch {
	case err != nil:
		t.Fatalf("offline: %v\n%s", err, out)
	case !strings.Contains(string(out), "--- PASS: "+t.Name()+" "):
		Missing(t, "in the offline run:\n"+string(out))
	}
	t.Logf("offline:\n%s", out)
	return false
}

// pattern selects t, and those of its subtests that -run asked for.
func pattern(t *testing.T) string {
	parts := strings.Split(t.Name(), "/")
	for i, part := range parts {
		parts[i] = "^" + regexp.QuoteMeta(part) + "$"
	}
	asked := strings.Split(flag.Lookup("test.run").Value.String(), "/")
	return strings.Join(append(parts, asked[min(len(parts), len(asked)):]...), "/")
}
