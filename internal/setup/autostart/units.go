package autostart

import (
	"fmt"
	"html"
	"strings"

	"github.com/finis/finis/internal/base/home"
)

const (
	systemdPath = "systemd/user/finis.service"
	launchdPath = "Library/LaunchAgents/finis.plist"
	bootOut     = "launchctl bootout user/$(id -u)/finis"
)

var systemd = manager{
	unit:    systemdUnit,
	enabled: "default.target.wants/finis.service",
	start: []string{
		"loginctl enable-linger", "systemctl --user daemon-reload", "systemctl --user enable finis",
		"systemctl --user restart finis",
	},
	stop: []string{"systemctl --user stop finis", "systemctl --user daemon-reload"},
}

// The user's domain, unlike the GUI's, is not tied to a login.
var launchd = manager{
	unit:  launchdUnit,
	start: []string{bootOut + " 2>/dev/null", "launchctl bootstrap user/$(id -u) ~/" + launchdPath},
	stop:  []string{bootOut},
}

// KillMode=mixed lets finis end its agents' turns itself, so that they end as
// shutdown and not as crashed.
const systemdText = `# %s
[Unit]
Description=finis, an LLM gateway and agent supervisor

[Service]
ExecStart=%s
ExecReload=kill -HUP $MAINPID
Environment=%s
EnvironmentFile=%s
Restart=on-failure
RestartSec=5
KillMode=mixed
TimeoutStopSec=300

[Install]
WantedBy=default.target
`

var (
	escapeWord    = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`)
	escapePattern = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `%`, `%%`)
)

func systemdUnit(h home.Home, command []string) (string, error) {
	if strings.ContainsAny(command[0], `"'\`) {
		return "", fmt.Errorf("systemd runs no program with a quote or backslash in its path; move %s", command[0])
	}
	quote := func(word string) string { return `"` + escapeWord.Replace(word) + `"` }
	line := quote(":" + command[0]) // the colon leaves $ alone
	for _, word := range command[1:] {
		line += " " + quote(word)
	}
	return fmt.Sprintf(systemdText, mark, line, quote("FINIS_HOME="+string(h)),
		escapePattern.Replace(h.Path(envFile))), nil
}

// ProcessType keeps launchd from throttling the gateway.
const launchdText = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- %s -->
<plist version="1.0">
<dict>
  <key>Label</key><string>finis</string>
  <key>ProgramArguments</key>
  <array>
%s  </array>
  <key>EnvironmentVariables</key><dict><key>FINIS_HOME</key><string>%s</string></dict>
  <key>StandardOutPath</key><string>%s</string>
  <key>StandardErrorPath</key><string>%[4]s</string>
  <key>LimitLoadToSessionType</key><string>Background</string>
  <key>ProcessType</key><string>Interactive</string>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>300</integer>
</dict>
</plist>
`

func launchdUnit(h home.Home, command []string) (string, error) {
	// launchd reads no file of variables, so a shell does, less any CR and BOM that an editor left.
	const script = `text=$(/usr/bin/tr -d '\r' <"$0") && set -a && eval "${text#` + "\ufeff" + `}" && exec "$@"`
	shell := []string{"/bin/sh", "-c", script, h.Path(envFile)}
	var words strings.Builder
	for _, word := range append(shell, command...) {
		fmt.Fprintf(&words, "    <string>%s</string>\n", html.EscapeString(word))
	}
	return fmt.Sprintf(launchdText, mark, &words, html.EscapeString(string(h)),
		html.EscapeString(h.Path("service.log"))), nil
}
