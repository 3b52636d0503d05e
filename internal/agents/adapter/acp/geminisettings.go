package acp

import (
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
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/textfile"
)

func geminiHome(h *agent.Host) string {
	return cmp.Or(
		h.Getenv("GEMINI_CLI_HOME"),
		h.Getenv("HOME"),
		h.Getenv("USERPROFILE"),
		filepath.Join(h.StateDir, "no-home"),
	)
}

var systemDirs = map[string]string{
	"darwin":  "/Library/Application Support/GeminiCli",
	"windows": `C:\ProgramData\gemini-cli`,
}

// ownTelemetry reports whether the user, the project or the machine's admin has turned telemetry on.
func ownTelemetry(h *agent.Host) bool {
	if on, _ := strconv.ParseBool(h.Getenv("GEMINI_TELEMETRY_ENABLED")); on {
		return true
	}
	return anySetting(h, "telemetry", "enabled", jsonrpc.Decode[bool])
}

// limitsTurns reports whether any of them has set a limit on a session's model calls.
func limitsTurns(h *agent.Host) bool {
	return anySetting(h, "model", "maxSessionTurns", func(v []byte) bool { return jsonrpc.Decode[int](v) > 0 })
}

// anySetting reports whether a setting passes the test in any of the files that Gemini CLI reads.
func anySetting(h *agent.Host, section, name string, test func(value []byte) bool) bool {
	systemDir := cmp.Or(systemDirs[runtime.GOOS], "/etc/gemini-cli")
	system := cmp.Or(h.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(systemDir, "settings.json"))
	defaults := filepath.Join(filepath.Dir(system), "system-defaults.json")
	files := []string{
		system,
		cmp.Or(h.Getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), defaults),
		filepath.Join(geminiHome(h), ".gemini", "settings.json"),
		filepath.Join(h.Dir, ".gemini", "settings.json"),
	}
	return slices.ContainsFunc(files, func(file string) bool {
		settings, _ := readSettings(file) // Gemini CLI reports a bad file itself
		return test(jsonrpc.Decode[meta](jsonrpc.Decode[meta](settings)[section])[name])
	})
}

// shared is what a private home takes over from the user's: their instructions
// and rules, and none of their logins.
var shared = []string{"GEMINI.md", "agents", "commands", "extensions", "policies", "skills", "trustedFolders.json"}

// privateHome makes the agent a home with the user's settings, except that it
// uses an API key whatever login they chose, and retries as the gateway says. Nothing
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
	settings = set(settings, `"gemini-api-key"`, "security", "auth", "selectedType")
	settings = set(settings, strconv.Itoa(1+h.Gateway.Retries), "general", "maxAttempts")
	if h.Model != "" {
		settings = set(settings, oneModel(h.Model), "modelConfigs", "customOverrides")
	}
	return os.WriteFile(filepath.Join(ours, "settings.json"), settings, 0o600)
}

// oneModel returns the overrides that give every call to one model. For compression,
// sub-agents and other side calls, Gemini CLI names models that the gateway may not have.
func oneModel(model string) string {
	name, _ := jsontext.AppendQuote(nil, model) // the model has passed as JSON already
	var overrides []string
	for _, match := range []string{`{"overrideScope":"core"}`, `{"isChatModel":true}`, `{"model":"base"}`} {
		overrides = append(overrides, fmt.Sprintf(`{"match":%s,"modelConfig":{"model":%s}}`, match, name))
	}
	return "[" + strings.Join(overrides, ",") + "]"
}

// readSettings returns a file as plain JSON, or nothing if there is none.
func readSettings(file string) ([]byte, error) {
	b, err := textfile.Read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	b, err = hujson.Standardize(append(b, '\n')) // a last comment needs its line's end
	if err != nil {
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
	// All of it was JSON already.
	b, _ := json.Marshal(m, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return b
}
