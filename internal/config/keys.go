package config

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/finis/finis/internal/base/textfile"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/exchange"
)

// keySources counts the ways in which the entry says where its key is.
func (p Provider) keySources() int {
	count := 0
	for _, given := range []bool{p.APIKeyEnv != "", p.APIKeyFile != "", p.APIKeyCommand != nil} {
		if given {
			count++
		}
	}
	return count
}

// usesUsualKey reports whether the entry takes its key from one of the preset's own variables.
func (p Provider) usesUsualKey(preset catalog.Preset) bool {
	return p.keySources() == 0 || slices.Contains(preset.KeyEnv, string(p.APIKeyEnv))
}

// setKey gives p its key, or the way to get one.
func (c *Config) setKey(p *provider, at path, written Provider, getenv func(string) string) (err error) {
	switch {
	case written.APIKeyEnv != "":
		p.Key, err = c.secret(at.at("api_key_env"), written.APIKeyEnv, getenv)
	case written.APIKeyFile != "":
		file := c.beside(written.APIKeyFile)
		if _, err := keyInFile(file); err != nil {
			return c.errorf(at.at("api_key_file"), "cannot be used: %v", err)
		}
		p.Credential = exchange.RereadKey(func(context.Context) (string, error) { return keyInFile(file) })
	case written.APIKeyCommand != nil:
		// It first runs for the first call, so a vault that is away keeps only this provider from serving.
		program := written.APIKeyCommand[0]
		if program != filepath.Base(program) {
			program = c.beside(program)
		}
		if _, err := exec.LookPath(program); err != nil {
			return c.errorf(at.at("api_key_command"), "names %s, which is not a program that finis can find",
				quoted(filepath.Base(program)))
		}
		p.Credential = exchange.RereadKey(func(ctx context.Context) (string, error) {
			return keyFromCommand(ctx, program, written.APIKeyCommand[1:])
		})
	case written.Auth == "":
		p.Key, err = c.usualKey(at, written, *p, getenv)
	}
	return err
}

func (c *Config) usualKey(at path, written Provider, p provider, getenv func(string) string) (string, error) {
	key, variable := p.preset.Key(getenv)
	elsewhere := written.BaseURL != "" && p.preset.BaseURL != "" && host(p.BaseURL) != host(p.preset.BaseURL)
	switch {
	case key == "" && len(p.preset.KeyEnv) > 0 && !elsewhere:
		return "", c.errorf(at, "needs a key: set %s, or name another variable in api_key_env", p.preset.KeyEnv[0])
	case key != "" && elsewhere && written.Preset == "":
		// A name alone must not send a vendor's key to another host.
		return "", c.errorf(at,
			"has its own base_url; to send %s there, add api_key_env: %[1]s, or else rename the provider", variable)
	}
	return key, checkSecret(variable, key)
}

// secret returns the value of a variable that the file names.
func (c *Config) secret(at path, v Variable, getenv func(string) string) (string, error) {
	value := strings.TrimSpace(getenv(string(v)))
	if value == "" {
		return "", c.errorf(at, "%v", unsetError(string(v)))
	}
	return value, checkSecret(string(v), value)
}

func keyInFile(file string) (string, error) {
	text, err := textfile.Read(file)
	// The path is left out of errors, since a key may have been written in its place.
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", failure.Err
	}
	if err != nil {
		return "", errors.Unwrap(err)
	}
	return keyIn("the key's file", text)
}

// keyFromCommand repeats nothing that the command prints, on either stream.
func keyFromCommand(ctx context.Context, program string, args []string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.WaitDelay = time.Second // a helper that it leaves running may hold its output open
	out, err := cmd.Output()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("api_key_command failed: %w", cmp.Or(ctx.Err(), err))
	}
	text, err := textfile.ReadAll(bytes.NewReader(out))
	if err != nil {
		return "", fmt.Errorf("the output of api_key_command is %w", err)
	}
	return keyIn("the output of api_key_command", text)
}

func keyIn(source string, text []byte) (string, error) {
	key := strings.TrimSpace(string(text))
	if key == "" {
		return "", errors.New(source + " is empty")
	}
	return key, checkSecret(source, key)
}

func checkSecret(source, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("%s holds more than one line, or a control character", source)
	case strings.HasPrefix(value, `"`), strings.HasPrefix(value, "'"):
		return fmt.Errorf("%s begins with a quotation mark, which some env files keep; take the marks out", source)
	case strings.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII }):
		return fmt.Errorf("%s holds a character that is not ASCII, and may be invisible; copy it again", source)
	}
	return nil
}

// KeySource says where a provider's key is read from, if it has one: a variable's name, or a phrase.
func (c *Config) KeySource(provider string, getenv func(string) string) string {
	written, ok := c.Providers[provider]
	if !ok {
		provider = strings.TrimSuffix(provider, chatSuffix)
		written = c.Providers[provider]
	}
	switch {
	case written.Auth != "":
		return ""
	case written.APIKeyFile != "":
		return "its api_key_file"
	case written.APIKeyCommand != nil:
		return "the output of its api_key_command"
	}
	preset, _ := catalog.FindPreset(cmp.Or(written.Preset, provider))
	_, usual := preset.Key(getenv)
	return cmp.Or(string(written.APIKeyEnv), usual)
}

// KeyVariables names every variable from which a provider's credentials may be read.
func (c *Config) KeyVariables() []string {
	names := c.cloudVariables()
	for _, preset := range catalog.Presets() {
		names = append(names, preset.KeyEnv...)
	}
	for _, p := range c.Providers {
		if p.APIKeyEnv != "" {
			names = append(names, string(p.APIKeyEnv))
		}
		for _, value := range p.Headers {
			names = append(names, secretVariables(value)...)
		}
	}
	return names
}

// OwnVariables names the variables that hold the daemon's own secrets, which no agent may have.
func (c *Config) OwnVariables() []string {
	names := secretVariables(c.Database)
	if c.Database != "" {
		names = append(names, "PGPASSWORD")
	}
	for _, hook := range c.Hooks {
		if hook.SecretEnv != "" {
			names = append(names, string(hook.SecretEnv))
		}
	}
	return names
}

// secretVariables leaves out the variables that every program may need.
func secretVariables(t Template) []string {
	common := []string{"HOME", "HOSTNAME", "LANG", "LOGNAME", "PATH", "PWD", "TMPDIR", "USER", "USERNAME"}
	return slices.DeleteFunc(t.variables(), func(name string) bool { return slices.Contains(common, name) })
}
