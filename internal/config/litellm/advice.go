package litellm

import (
	"regexp"
	"sync"
)

// A remark says what becomes of the settings whose names fit.
type remark struct {
	names *regexp.Regexp
	why   string
}

var remarks = sync.OnceValue(func() []remark {
	about := func(names, why string) remark { return remark{regexp.MustCompile(`^(` + names + `)$`), why} }
	return []remark{
		// finis does what these ask for without being told.
		about(`drop_params|modify_params|api_version|telemetry|turn_off_message_logging|enable_pre_call_checks`, ""),
		about(`master_key`, "; the file `token` in FINIS_HOME administers, "+
			"and `finis keys create` makes callers' keys"),
		about(`database_.*`, "; finis keeps its own records, in SQLite or in the PostgreSQL that `database` names"),
		about(`rpm|tpm|.*max_parallel_requests`,
			" as a limit; finis limits keys and teams, and backs off a route on a 429"),
		about(`.*budget.*`, "; budgets belong to keys and teams: see `finis keys create --help`"),
		about(`default_team_.*`, "; make each team with `finis teams create`"),
		about(`.*callbacks?|alerting.*|alert_.*`, "; finis has /metrics, OpenTelemetry traces and hooks"),
		about(`cache|cache_params|cache_responses`, "; finis has no cache of responses"),
		about(`redis_.*`, "; finis needs no Redis"),
		about(`guardrails`, "; finis has no guardrails"),
		about(`routing_strategy.*`, "; finis shares conversations by weight, and otherwise tries routes in order"),
		about(`allowed_fails.*|cooldown_time|disable_cooldowns|retry_after|retry_policy`,
			"; a route cools for as long as its provider says"),
		about(`num_retries|max_retries`, "; `retry.attempts` holds for all models"),
		about(`content_policy_fallbacks`, "; a refusal goes back to the caller"),
		about(`vertex_(project|location)`, ""),
		about(`aws_.*`, "; finis signs in with AWS's usual variables, files and roles"),
		about(`vertex_credentials`, "; save them as a file, and name it in the provider's `credentials_file`"),
		about(`tenant_id|client_id|client_secret|azure_(username|password|scope|ad_token)`,
			"; `auth: entra` signs in with Azure's usual variables, such as AZURE_CLIENT_ID"),
		about(`access_groups`, "; give a key its models with `finis keys set --models`"),
		about(`supports_.*|description`, "; it only describes the model"),
	}
})

// explain returns the end of the sentence about a setting that was not carried.
// It is empty for a known setting if nothing is lost with it.
func explain(name string) (why string, known bool) {
	for _, r := range remarks() {
		if r.names.MatchString(name) {
			return r.why, true
		}
	}
	return "", false
}
