package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A Template is text in which ${NAME} stands for the value of an environment variable, and $${ for ${.
type Template string

var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)\}|\$\{`)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Template) UnmarshalText(b []byte) error {
	*t = Template(b)
	for _, found := range reference.FindAllString(string(b), -1) {
		if found == "${" {
			return errors.New("has a ${ that is not like ${NAME}; there are no defaults, and $${ is a plain ${")
		}
	}
	return nil
}

// variables lists the names in t.
func (t Template) variables() []string {
	var names []string
	for _, found := range reference.FindAllStringSubmatch(string(t), -1) {
		if found[1] != "" {
			names = append(names, found[1])
		}
	}
	return names
}

// expand fails if a variable is not set, since an empty host or password is never what was meant.
func (t Template) expand(getenv func(string) string) (string, error) {
	for _, name := range t.variables() {
		if strings.TrimSpace(getenv(name)) == "" {
			return "", unsetError(name)
		}
	}
	return reference.ReplaceAllStringFunc(string(t), func(found string) string {
		if found == "$${" {
			return "${"
		}
		return strings.TrimSpace(getenv(strings.Trim(found, "${}")))
	}), nil
}

func unsetError(name string) error {
	if name == shown(name) || name == strings.ToUpper(name) && strings.Contains(name, "_") {
		return fmt.Errorf("names %s, which is not set", name)
	}
	return errors.New("names a variable that is not set; it must hold a variable's name, not the secret itself")
}

// A BaseURL is a [URL], or a [Template] of one.
type BaseURL string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (u *BaseURL) UnmarshalText(b []byte) error {
	if strings.Contains(string(b), "${") {
		return (*Template)(u).UnmarshalText(b)
	}
	return (*URL)(u).UnmarshalText(b)
}

func (u BaseURL) expand(getenv func(string) string) (string, error) {
	text, err := Template(u).expand(getenv)
	if err != nil || text == "" {
		return "", err
	}
	var checked URL
	err = checked.UnmarshalText([]byte(text))
	return string(checked), err
}

// ExpandDatabase sets DatabaseURL. It is apart from [Config.Resolve], since commands that only read
// the database must work without the providers' variables.
func (c *Config) ExpandDatabase(getenv func(string) string) error {
	address, err := c.Database.expand(getenv)
	if err != nil {
		return c.errorf(root.at("database"), "%v", err)
	}
	c.DatabaseURL = address
	return c.checkDatabase(address)
}

func (c *Config) checkDatabase(address string) error {
	if address != "" && !strings.HasPrefix(address, "postgres://") && !strings.HasPrefix(address, "postgresql://") {
		return c.errorf(root.at("database"), "must be a postgres:// URL; leave it out for SQLite")
	}
	return nil
}
