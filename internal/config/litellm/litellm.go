// Package litellm turns the configuration of a LiteLLM proxy into finis's.
//
// Each setting is taken out of the source as it is carried over, so whatever
// is left at the end is reported, and a setting that is new to LiteLLM cannot be
// lost in silence. Neither the result nor the report holds a secret.
package litellm

import (
	"bytes"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
)

// A Result is an imported configuration.
type Result struct {
	// YAML is the text of a finis.yaml.
	YAML []byte
	// Losses has a line for each setting that was not carried, or that needs a step from the user.
	Losses []string
	// Deployments counts the entries of model_list, and Imported those that became a route.
	Deployments, Imported int
}

// The file that is written. It has the names of [config.File], but leaves out what is not set.
type (
	file struct {
		Retry            retry                `yaml:"retry,omitempty,flow"`
		Providers        map[string]*provider `yaml:"providers,omitempty"`
		OnlyListedModels bool                 `yaml:"only_listed_models,omitempty"`
		Models           map[string]model     `yaml:"models,omitempty"`
	}
	retry struct {
		Attempts int `yaml:"attempts,omitempty"`
	}
	provider struct {
		Preset          string            `yaml:"preset,omitempty"`
		Dialect         llm.Dialect       `yaml:"dialect,omitempty"`
		BaseURL         string            `yaml:"base_url,omitempty"`
		Project         string            `yaml:"project,omitempty"`
		Region          string            `yaml:"region,omitempty"`
		Profile         string            `yaml:"profile,omitempty"`
		RoleARN         string            `yaml:"role_arn,omitempty"`
		CredentialsFile string            `yaml:"credentials_file,omitempty"`
		APIVersion      string            `yaml:"api_version,omitempty"`
		Auth            string            `yaml:"auth,omitempty"`
		APIKeyEnv       string            `yaml:"api_key_env,omitempty"`
		Headers         map[string]string `yaml:"headers,omitempty"`
		CAFile          string            `yaml:"ca_file,omitempty"`
		Timeouts        timeouts          `yaml:"timeouts,omitempty,flow"`
	}
	timeouts struct {
		FirstToken string `yaml:"first_token,omitempty"`
		Buffered   string `yaml:"buffered,omitempty"`
	}
	model struct {
		Routes []route `yaml:"routes"`
	}
	route struct {
		Provider        string            `yaml:"provider"`
		Model           string            `yaml:"model"`
		Like            string            `yaml:"like,omitempty"`
		Weight          int               `yaml:"weight,omitempty"`
		ContextWindow   int               `yaml:"context_window,omitempty"`
		MaxOutputTokens int               `yaml:"max_output_tokens,omitempty"`
		Price           map[string]amount `yaml:"price,omitempty,flow"`
		Params          config.Params     `yaml:"params,omitempty,flow"`
	}
)

// An importer holds the state of one import.
type importer struct {
	getenv  func(string) string
	catalog catalog.Catalog

	// From the source.
	router, module *section // router_settings and litellm_settings
	environment    *section // environment_variables
	credentials    map[string]map[string]any
	defaults       timeouts
	caFile         string

	out    file
	losses []string
	// variables holds the name that was made up for each secret that the source spells out.
	variables map[string]string
}

// Import reads a LiteLLM configuration, and the files that it includes.
// It reads variables only where finis needs a value that is no secret, such as a model's name.
func Import(path string, getenv func(string) string, models catalog.Catalog) (Result, error) {
	values, err := load(path, 0)
	if err != nil {
		return Result{}, err
	}
	im := &importer{getenv: getenv, catalog: models, variables: map[string]string{}}
	im.out = file{Providers: map[string]*provider{}, Models: map[string]model{}, OnlyListedModels: true}
	top := im.section("", values)
	entries := top.list("model_list")
	if len(entries) == 0 {
		return Result{}, fmt.Errorf("%s has no model_list, so it is not the configuration of a LiteLLM proxy", path)
	}
	im.readSettings(top)
	result := Result{Deployments: len(entries)}
	var deployments []deployment
	for i, entry := range entries {
		if d, ok := im.deployment(i, entry); ok {
			deployments = append(deployments, d)
		}
	}
	result.Imported = len(deployments)
	im.buildModels(deployments)
	general := top.child("general_settings")
	for _, s := range []*section{im.router, im.module, general, top} {
		s.reportRest()
	}
	result.Losses = im.losses
	result.YAML, err = yaml.Dump(im.out, yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
	if err != nil {
		return result, err
	}
	if _, err := config.Parse("the result", bytes.NewReader(result.YAML)); err != nil {
		return result, fmt.Errorf("%s cannot be imported: %w", path, err)
	}
	return result, nil
}

// readSettings takes the settings that bear on every deployment.
func (im *importer) readSettings(top *section) {
	im.router = top.child("router_settings")
	im.module = top.child("litellm_settings")
	im.environment = top.child("environment_variables")
	for _, name := range im.environment.names() {
		im.environment.lose(strings.ToUpper(name), "set it in the daemon's environment")
	}
	im.defaults.Buffered = im.module.seconds("request_timeout", "")
	im.defaults.Buffered = im.router.seconds("timeout", im.defaults.Buffered)
	im.defaults.FirstToken = im.router.seconds("stream_timeout", "")
	im.caFile = im.module.authority("")
	im.credentials = map[string]map[string]any{}
	for _, entry := range top.list("credential_list") {
		credential := im.section("credential_list", entry)
		im.credentials[credential.text("credential_name")] = credential.child("credential_values").values
	}
}
