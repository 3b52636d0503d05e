// Package daemon runs the real finis binary for tests, with an empty home and an
// environment built from nothing. A package that uses it has
//
//	func TestMain(m *testing.M) { daemon.Main(m) }
//
// Run such tests with -count=1: go test cannot see that the binary has changed.
package daemon

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/finis/finis/internal/testenv"
)

// binaryVar names a binary that is built already.
const binaryVar = "FINIS_TEST_BINARY"

var buildDir string

// Main runs a package's tests, and then removes the binary.
func Main(m *testing.M) {
	var err error
	buildDir, err = os.MkdirTemp("", "finis-e2e")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var build = sync.OnceValue(func() error {
	if os.Getenv(binaryVar) != "" {
		return nil
	}
	if buildDir == "" {
		return errors.New("TestMain must call daemon.Main")
	}
	file := filepath.Join(buildDir, "finis")
	cmd := exec.Command("go", "build", "-o", file, "./cmd/finis")
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/finis/finis").Output()
	if err != nil {
		return fmt.Errorf("find the main module: %w", err)
	}
	cmd.Dir = string(root[:len(root)-1])
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build finis: %w\n%s", err, out)
	}
	return os.Setenv(binaryVar, file)
})

// Binary returns the path of finis, which it builds once unless
// FINIS_TEST_BINARY names one.
func Binary(t testing.TB) string {
	t.Helper()
	if err := build(); err != nil {
		t.Fatal(err)
	}
	return os.Getenv(binaryVar)
}

// Offline is [testenv.Offline] for a test that needs the binary, which cannot
// be built in there.
func Offline(t *testing.T) bool {
	t.Helper()
	Binary(t)
	return testenv.Offline(t)
}
