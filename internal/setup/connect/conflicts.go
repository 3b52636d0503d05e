package connect

import (
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/finis/finis/internal/base/textfile"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/provider/catalog"
)

// The warnings here name settings, and never their values.

// read returns a settings file, or nothing if there is none to read.
func read(file string) []byte {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := textfile.Read(file)
	return text
}

// checkJSON warns of those members, written as paths with dots, that a file has.
func (d *draft) checkJSON(file string, members ...string) {
	text := read(file)
	if strings.TrimSpace(string(text)) == "" {
		return
	}
	text, err := hujson.Standardize(append(text, '\n'))
	if err != nil {
		d.warn("%s is not valid JSON, so it was not checked for settings that beat these.", file)
		return
	}
	d.beaten(file, members, func(member string) bool {
		value := jsontext.Value(text)
		for name := range strings.SplitSeq(member, ".") {
			var object map[string]jsontext.Value
			if json.Unmarshal(value, &object, jsontext.AllowDuplicateNames(true)) != nil {
				return false
			}
			value = object[name]
		}
		return value != nil
	})
}

var tomlTable = regexp.MustCompile(`(?m)^\s*\[`)

// checkTOML warns of those names that a file sets above its first table.
func (d *draft) checkTOML(file string, names ...string) {
	top := tomlTable.Split(string(read(file)), 2)[0]
	d.beaten(file, names, func(name string) bool {
		return regexp.MustCompile(`(?m)^\s*` + name + `\s*=`).MatchString(top)
	})
}

func (d *draft) beaten(file string, names []string, has func(string) bool) {
	if found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !has(name) }); len(found) > 0 {
		d.warn("%s sets %s, which can beat these settings and send calls round finis. Remove it there, "+
			"or make it agree.", file, strings.Join(found, ", "))
	}
}

func (d *draft) checkShell() {
	getenv := d.request.Getenv
	providersKey := slices.ContainsFunc(catalog.Presets(), func(p catalog.Preset) bool {
		return slices.Contains(p.KeyEnv, d.KeyVariable)
	})
	if key := getenv(d.KeyVariable); providersKey && key != "" && !strings.HasPrefix(key, keys.Prefix) {
		d.warn("This replaces the provider's own key in %s. Start `finis serve` from a shell that still has it.",
			d.KeyVariable)
	}
	d.avoidProxy()
}

// avoidProxy keeps a proxy from getting the key and the prompts that are meant for this machine.
func (d *draft) avoidProxy() {
	getenv := d.request.Getenv
	to, err := url.Parse(d.gateway.URL)
	isSet := func(name string) bool { return getenv(name) != "" || getenv(strings.ToLower(name)) != "" }
	if err != nil || !slices.ContainsFunc([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}, isSet) {
		return
	}
	host := to.Hostname()
	exempt := strings.FieldsFunc(getenv("NO_PROXY")+","+getenv("no_proxy"), func(r rune) bool {
		return r == ',' || r == ' '
	})
	switch {
	case slices.Contains(exempt, "*"):
	case host == "localhost" || net.ParseIP(host).IsLoopback():
		exempt = append(exempt, host)
		slices.Sort(exempt)
		// Programs differ in which spelling they read.
		d.Env["NO_PROXY"] = strings.Join(slices.Compact(exempt), ",")
		d.Env["no_proxy"] = d.Env["NO_PROXY"]
	case !slices.Contains(exempt, host): // the proxy may be the only way to another machine
		d.warn("This shell has a proxy, so calls to %s go through it. To go direct, add that to NO_PROXY.", host)
	}
}
