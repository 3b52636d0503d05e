// Package testenv finds what others wrote, for tests to run against: programs
// that .ci/install installed, and recorded answers. What is missing skips the
// test by name, or fails it when FINIS_TEST_STRICT is set.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips t for lack of a real component, or fails it in strict mode.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("FINIS_TEST_STRICT") != "" {
		t.Fatalf("missing real component: %s", what)
	}
	t.Skipf("skipped real component: %s", what)
}

// Tool returns the file at path under FINIS_TEST_TOOLS, the folder that
// .ci/install filled. It never looks on PATH, where a person's own agents are.
func Tool(t testing.TB, path string) string {
	t.Helper()
	dir := os.Getenv("FINIS_TEST_TOOLS")
	file := filepath.Join(dir, path)
	if _, err := os.Stat(file); dir == "" || err != nil {
		Missing(t, path+" (run .ci/install DIR and set FINIS_TEST_TOOLS)")
	}
	return file
}

// System returns a program of the system's, such as chromium or nginx.
func System(t testing.TB, name string) string {
	t.Helper()
	file, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return file
}

// Env returns an environment built from nothing: an empty HOME, the system's
// PATH after the folders given, and no keys.
func Env(t testing.TB, path ...string) []string {
	t.Helper()
	dirs := ""
	for _, dir := range path {
		dirs += dir + string(os.PathListSeparator)
	}
	return []string{"HOME=" + t.TempDir(), "PATH=" + dirs + "/usr/bin:/bin", "LANG=C.UTF-8", "TZ=UTC"}
}
