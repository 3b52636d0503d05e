package deploy

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/testenv"
)

const manifests = "../../deploy/kubernetes"

// A real API server checks each object against its schema, and the pods against the "restricted" security level.
func TestKubernetesTakesTheManifests(t *testing.T) {
	testenv.Tool(t, "kubernetes/bin/kube-apiserver")
	if !testenv.Offline(t) {
		return
	}
	c := startCluster(t)
	c.mustRun("create", "namespace", "test")
	c.mustRun("label", "namespace", "test", "pod-security.kubernetes.io/warn=restricted")
	c.mustRun("apply", "-n", "test", "-k", manifests, "--validate=strict", "--warnings-as-errors")

	var pod struct {
		GraceSeconds int `json:"terminationGracePeriodSeconds"`
		Containers   []struct {
			Lifecycle struct {
				PreStop struct{ Sleep struct{ Seconds int } }
			}
		}
	}
	spec := c.mustRun("get", "-n", "test", "deployment/finis", "-o", "jsonpath={.spec.template.spec}")
	check(t, json.Unmarshal(spec, &pod))
	text, err := os.ReadFile(manifests + "/finis.yaml")
	check(t, err)
	settings, err := config.Parse("finis.yaml", bytes.NewReader(text))
	check(t, err)

	const lastCommit = 15 * time.Second
	pause := time.Duration(pod.Containers[0].Lifecycle.PreStop.Sleep.Seconds) * time.Second
	grace := time.Duration(pod.GraceSeconds) * time.Second
	if needed := pause + settings.Drain + lastCommit; pause == 0 || grace < needed {
		t.Errorf("a pod pauses for %v and is killed after %v, but its drain needs %v", pause, grace, needed)
	}
}

// A cluster is an API server with no nodes.
type cluster struct {
	t   *testing.T
	env []string
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{t: t, env: testenv.Env(t)}
	dir := t.TempDir()
	tokens := filepath.Join(dir, "tokens")
	check(t, os.WriteFile(tokens, []byte("made-up,test,test,system:masters\n"), 0o600))
	key := filepath.Join(dir, "apiserver.key") // which the server makes before it reads it
	c.start("etcd", "--data-dir", filepath.Join(dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379")
	c.start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir", dir, "--token-auth-file", tokens,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.0.0.0/24", "--service-account-issuer=test",
		"--service-account-key-file", key, "--service-account-signing-key-file", key)
	daemon.Until(t, "the API server", func() bool { return c.kubectl("get", "--raw", "/readyz").Run() == nil })
	return c
}

func (c *cluster) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), testenv.Tool(c.t, "kubernetes/bin/"+name), args...)
	cmd.Env = c.env
	return cmd
}

func (c *cluster) start(name string, args ...string) {
	var log bytes.Buffer
	cmd := c.command(name, args...)
	cmd.Stderr = &log
	check(c.t, cmd.Start())
	c.t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		if c.t.Failed() {
			c.t.Logf("%s's log ends:\n%s", name, log.Bytes()[max(0, log.Len()-1500):])
		}
	})
}

func (c *cluster) kubectl(args ...string) *exec.Cmd {
	server := []string{"--server=https://127.0.0.1:6443", "--insecure-skip-tls-verify", "--token=made-up"}
	return c.command("kubectl", append(server, args...)...)
}

func (c *cluster) mustRun(args ...string) []byte {
	c.t.Helper()
	out, err := c.kubectl(args...).CombinedOutput()
	if err != nil {
		c.t.Fatalf("kubectl %v: %v\n%s", args, err, out)
	}
	return out
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
