-- +goose Up

-- These views are public: a later migration may add columns, but keeps the ones that are here.
-- PostgreSQL's form is in the folder postgres.

CREATE VIEW finis_calls AS
SELECT
    printf('call_%016x', c.id) AS id,
    strftime('%Y-%m-%dT%H:%M:%fZ', c.started_at / 1000.0, 'unixepoch') AS started_at,
    c.key_name,
    NULLIF(c.team, '') AS team,
    c.team_path,
    NULLIF(c.agent, '') AS agent,
    NULLIF(c.turn, '') AS turn,
    NULLIF(c.user_name, '') AS user_name,
    NULLIF(c.session, '') AS session,
    COALESCE(NULLIF(c.tags, ''), '{}') AS tags,
    c.model,
    NULLIF(c.provider, '') AS provider,
    c.dialect,
    COALESCE(NULLIF(c.operation, ''), 'generate') AS operation,
    c.stream = 1 AS stream,
    c.attempt_count AS attempts,
    c.duration_ms,
    NULLIF(c.first_token_ms, 0) AS first_token_ms,
    c.reason,
    NULLIF(c.code, '') AS code,
    c.input AS input_tokens,
    c.cache_read AS cache_read_tokens,
    c.cache_write AS cache_write_tokens,
    c.output AS output_tokens,
    c.reasoning AS reasoning_tokens,
    c.usage_source = 2 AS estimated,
    c.priced = 1 AS priced,
    CASE WHEN c.priced = 1 OR c.cost > 0 THEN c.cost / 1e9 END AS cost_usd,
    c.cost AS cost_nano_usd
FROM calls c;

CREATE VIEW finis_attempts AS
SELECT
    printf('call_%016x', c.id) AS call_id,
    1 AS number,
    strftime('%Y-%m-%dT%H:%M:%fZ', c.started_at / 1000.0, 'unixepoch') AS started_at,
    c.key_name,
    NULLIF(c.team, '') AS team,
    c.provider,
    c.provider_model AS model,
    NULLIF(c.status, 0) AS status,
    NULLIF(c.request_id, '') AS request_id,
    c.attempt_ms AS duration_ms,
    c.cache_saved / 1e9 AS cache_saved_usd,
    c.reason,
    NULLIF(c.code, '') AS code,
    c.input AS input_tokens,
    c.cache_read AS cache_read_tokens,
    c.cache_write AS cache_write_tokens,
    c.output AS output_tokens,
    c.reasoning AS reasoning_tokens,
    c.usage_source = 2 AS estimated,
    c.priced = 1 AS priced,
    CASE WHEN c.priced = 1 OR c.cost > 0 THEN c.cost / 1e9 END AS cost_usd,
    c.cost AS cost_nano_usd
FROM calls c WHERE c.attempt_count = 1 AND c.has_attempt_rows = 0
UNION ALL
SELECT
    printf('call_%016x', c.id) AS call_id,
    a.number AS number,
    strftime('%Y-%m-%dT%H:%M:%fZ', c.started_at / 1000.0, 'unixepoch') AS started_at,
    c.key_name,
    NULLIF(c.team, '') AS team,
    a.provider,
    a.provider_model AS model,
    NULLIF(a.status, 0) AS status,
    NULLIF(a.request_id, '') AS request_id,
    a.attempt_ms AS duration_ms,
    a.cache_saved / 1e9 AS cache_saved_usd,
    a.reason,
    NULLIF(a.code, '') AS code,
    a.input AS input_tokens,
    a.cache_read AS cache_read_tokens,
    a.cache_write AS cache_write_tokens,
    a.output AS output_tokens,
    a.reasoning AS reasoning_tokens,
    a.usage_source = 2 AS estimated,
    a.priced = 1 AS priced,
    CASE WHEN a.priced = 1 OR a.cost > 0 THEN a.cost / 1e9 END AS cost_usd,
    a.cost AS cost_nano_usd
FROM attempts a JOIN calls c ON c.id = a.call_id;

-- A call counted against a team if its team_path is LIKE the team's pattern.
CREATE VIEW finis_teams AS
SELECT t.name, parent.name AS parent, '%/' || t.id || '/%' AS pattern, t.revoked_at <> 0 AS deleted
FROM accounts t LEFT JOIN accounts parent ON parent.id = t.parent WHERE t.is_team = 1;
