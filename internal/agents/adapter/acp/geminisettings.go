package acp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

func geminiHome(h *agent.Host) string {
	return cmp.Or(h.Getenv("GEMINI_CLI_HOME"), h.Getenv("HOME"), h.Getenv("USERPROFILE"), filepath.Join(h.StateDir, "no-home"))
}

var systemDirs = map[string]string{"darwin": "/Library/Application Support/GeminiCli", "windows": `C:\ProgramData\gemini-cli`}

// ownTelemetry reports whether the user, the project or the machine's admin has turned telemetry on.
func ownTelemetry(h *agent.Host) bool {
	if on, _ := strconv.ParseBool(h.Getenv("GEMINI_TELEMETRY_ENABLED")); on {
		return true
	}
	system := cmp.Or(h.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(cmp.Or(systemDirs[runtime.GOOS], "/etc/gemini-cli"), "settings.json"))
	return slices.ContainsFunc([]string{
		system, cmp.Or(h.Getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(system), "system-defaults.json")),
		filepath.Join(geminiHome(h), ".gemini", "settings.json"), filepath.Join(h.Dir, ".gemini", "settings.json"),
	}, func(file string) bool {
		settings, _ := readSettings(file) // Gemini CLI reports a bad file itself
		return jsonrpc.Decode[bool](jsonrpc.Decode[meta](jsonrpc.Decode[meta](settings)["telemetry"])["enabled"])
	})
}

// shared is what a private home takes over from the user's: their instructions
// and rules, and none of their logins.
var shared = []string{"GEMINI.md", "agents", "commands", "extensions", "policies", "skills", "trustedFolders.json"}

// privateHome makes the agent a home with the user's settings, except that it
// uses an API key whatever login they chose, and tries each call once. Nothing
// else outranks their settings, short of a file that root owns.
func privateHome(h *agent.Host) error {
	theirs, ours := filepath.Join(geminiHome(h), ".gemini"), filepath.Join(h.StateDir, ".gemini")
	if err := agent.Share(theirs, ours, func(name string) bool { return slices.Contains(shared, name) }); err != nil {
		return err
	}
	settings, err := readSettings(filepath.Join(theirs, "settings.json"))
	if err != nil {
		return err
	}
	settings = set(set(settings, `"gemini-api-key"`, "security", "auth", "selectedType"), "1", "general", "maxAttempts")
	return os.WriteFile(filepath.Join(ours, "settings.json"), settings, 0o600)
}

// readSettings returns a file as plain JSON, or nothing if there is none.
func readSettings(file string) ([]byte, error) {
	b, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if b, err = hujson.Standardize(append(bytes.TrimPrefix(b, []byte("\ufeff")), '\n')); err != nil {
		return nil, fmt.Errorf("%s is not valid JSON", file)
	}
	return b, nil
}

// set returns object with value at path.
func set(object jsontext.Value, value string, path ...string) jsontext.Value {
	if len(path) == 0 {
		return jsontext.Value(value)
	}
	m := meta{}
	maps.Copy(m, jsonrpc.Decode[meta](object))
	m[path[0]] = set(m[path[0]], value, path[1:]...)
	b, _ := json.Marshal(m, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) // all of it was JSON already
	return b
}
