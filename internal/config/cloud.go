package config

import (
	"cmp"
	"errors"
	"strings"

	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/cloud"
	"github.com/finis/finis/llm"
)

// An Auth is a way to sign in other than with a key.
type Auth string

// Entra takes the credentials that Azure's own SDK finds.
const Entra Auth = "entra"

// presetOf returns the preset that an entry names, or that it is named after.
// An entry that gives a dialect and an address is not made a cloud's by its name alone.
func presetOf(name string, p Provider) (catalog.Preset, bool) {
	preset, known := catalog.FindPreset(cmp.Or(p.Preset, name))
	standsAlone := p.Preset == "" && p.BaseURL != "" && p.Dialect != "" && p.Dialect != llm.Converse
	if preset.OnlyInCloud() && standsAlone && p.Region == "" && p.Project == "" {
		return catalog.Preset{}, false
	}
	return preset, known
}

func isCloud(preset catalog.Preset) bool { return preset.OnlyInCloud() || preset.Name == cloud.Azure }

// checkCloud refuses a setting that the provider's preset would pass over.
func (c *Config) checkCloud(at path, p Provider, preset catalog.Preset) error {
	for _, s := range []struct {
		name, presets string
		given         bool
	}{
		{"region", "bedrock or vertex", p.Region != ""},
		{"profile", cloud.Bedrock, p.Profile != ""},
		{"role_arn", cloud.Bedrock, p.RoleARN != ""},
		{"project", cloud.Vertex, p.Project != ""},
		{"credentials_file", cloud.Vertex, p.CredentialsFile != ""},
		{"allow_stored_data", cloud.Vertex, p.AllowStoredData},
		{"auth", cloud.Azure, p.Auth != ""},
		{"api_version", cloud.Azure, p.APIVersion != ""},
		{"dialect", cloud.Bedrock, p.Dialect == llm.Converse},
	} {
		if s.given && (!isCloud(preset) || !strings.Contains(s.presets, preset.Name)) {
			return c.errorf(at.at(s.name), "needs the preset %s", s.presets)
		}
	}
	return nil
}

// setCloud gives p its cloud's addresses and sign-in. It looks for no credentials.
func (c *Config) setCloud(p *provider, at path, written Provider, getenv func(string) string) error {
	s := cloud.Settings{Entra: written.Auth == Entra, AllowStoredData: written.AllowStoredData}
	for _, setting := range []struct {
		name    string
		written Template
		value   *string
	}{
		{"region", written.Region, &s.Region},
		{"profile", written.Profile, &s.Profile},
		{"role_arn", written.RoleARN, &s.RoleARN},
		{"project", written.Project, &s.Project},
		{"credentials_file", written.CredentialsFile, &s.CredentialsFile},
		{"api_version", written.APIVersion, &s.APIVersion},
	} {
		value, err := setting.written.expand(getenv)
		if err != nil {
			return c.errorf(at.at(setting.name), "%v", err)
		}
		*setting.value = value
	}
	if s.CredentialsFile != "" {
		s.CredentialsFile = c.beside(s.CredentialsFile)
	}
	p.Dialect = written.Dialect
	region, err := cloud.Configure(&p.Provider, p.preset.Name, s, getenv)
	if fault, ok := errors.AsType[*cloud.SettingError](err); ok {
		if fault.Setting != "" {
			at = at.at(fault.Setting)
		}
		return c.errorf(at, "%s", fault.Problem)
	}
	p.preset.Dialect = p.Dialect
	p.preset.Region = region
	return err
}

// cloudVariables names the variables from which the file's cloud providers may take secrets.
func (c *Config) cloudVariables() (names []string) {
	for name, p := range c.Providers {
		preset, _ := presetOf(name, p)
		if p.keySources() == 0 && (preset.OnlyInCloud() || p.Auth == Entra) {
			names = append(names, cloud.SecretVariables(preset.Name)...)
		}
	}
	return names
}
