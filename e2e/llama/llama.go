// Package llama runs a real llama.cpp server for tests, on a tiny model that it writes.
package llama

import (
	_ "embed"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/testenv"
)

// Start serves [Model] until the test ends, in Chat, Responses and Messages, and
// returns a URL with no path. Call it in a test that runs offline.
func Start(t *testing.T) string {
	t.Helper()
	return start(t, Model(), "-c", strconv.Itoa(Window), "--chat-template", "chatml")
}

// StartBytewise is [Start] with room for long prompts, of which each byte is one token.
func StartBytewise(t *testing.T) string {
	t.Helper()
	return start(t, encodeModel(metadata(true), tensors(false)), "--chat-template", "chatml",
		"-c", "4096", "--override-kv", "llama.context_length=int:4096")
}

//go:embed qwen.jinja
var qwenTemplate string

// StartQwen is [Start] with a chat template that has Qwen's rules of order, and a model that stops after some letters.
func StartQwen(t *testing.T) string {
	t.Helper()
	return start(t, model(true), "--jinja", "--chat-template", qwenTemplate, "--seed", "1",
		"-c", "4096", "--override-kv", "llama.context_length=int:4096")
}

func start(t *testing.T, gguf []byte, flags ...string) string {
	t.Helper()
	program, dir := testenv.Tool(t, "llama/bin/llama-server"), t.TempDir()
	model, log := filepath.Join(dir, "tiny.gguf"), filepath.Join(dir, "log")
	if err := os.WriteFile(model, gguf, 0o600); err != nil {
		t.Fatal(err)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	host, port, _ := net.SplitHostPort(free.Addr().String())
	flags = append(flags, "-m", model, "--host", host, "--port", port, "-np", "1", "-t", "1", "--log-file", log)
	cmd := exec.CommandContext(t.Context(), program, flags...)
	cmd.Env = testenv.Env(t)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait()
		if t.Failed() { // the context has killed it
			text, _ := os.ReadFile(log)
			t.Logf("llama.cpp's log ends:\n%s", text[max(0, len(text)-1000):])
		}
	})
	url := "http://" + free.Addr().String()
	daemon.Until(t, "llama.cpp to load its model", func() bool { return daemon.Answers(url + "/health") })
	return url
}
