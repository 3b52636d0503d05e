-- +goose Up

-- These views are public: a later migration may add columns, but keeps the ones that are here.
-- This is PostgreSQL's form of ../00011_views.sql.

CREATE VIEW finis_calls AS
SELECT
    'call_' || lpad(to_hex(c.id), 16, '0') AS id,
    to_timestamp(c.started_at::float8 / 1000) AS started_at,
    c.key_name,
    NULLIF(c.team, '') AS team,
    c.team_path,
    NULLIF(c.agent, '') AS agent,
    NULLIF(c.turn, '') AS turn,
    NULLIF(c.user_name, '') AS user_name,
    NULLIF(c.session, '') AS session,
    COALESCE(NULLIF(c.tags, ''), '{}')::jsonb AS tags,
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
    CASE WHEN c.priced = 1 OR c.cost > 0 THEN (c.cost * 0.000000001) END AS cost_usd,
    c.cost AS cost_nano_usd
FROM calls c;

CREATE VIEW finis_attempts AS
SELECT
    'call_' || lpad(to_hex(c.id), 16, '0') AS call_id,
    1 AS number,
    to_timestamp(c.started_at::float8 / 1000) AS started_at,
    c.key_name,
    NULLIF(c.team, '') AS team,
    c.provider,
    c.provider_model AS model,
    NULLIF(c.status, 0) AS status,
    NULLIF(c.request_id, '') AS request_id,
    c.attempt_ms AS duration_ms,
    (c.cache_saved * 0.000000001) AS cache_saved_usd,
    c.reason,
    NULLIF(c.code, '') AS code,
    c.input AS input_tokens,
    c.cache_read AS cache_read_tokens,
    c.cache_write AS cache_write_tokens,
    c.output AS output_tokens,
    c.reasoning AS reasoning_tokens,
    c.usage_source = 2 AS estimated,
    c.priced = 1 AS priced,
    CASE WHEN c.priced = 1 OR c.cost > 0 THEN (c.cost * 0.000000001) END AS cost_usd,
    c.cost AS cost_nano_usd
FROM calls c WHERE c.attempt_count = 1 AND c.has_attempt_rows = 0
UNION ALL
SELECT
    'call_' || lpad(to_hex(c.id), 16, '0') AS call_id,
    a.number AS number,
    to_timestamp(c.started_at::float8 / 1000) AS started_at,
    c.key_name,
    NULLIF(c.team, '') AS team,
    a.provider,
    a.provider_model AS model,
    NULLIF(a.status, 0) AS status,
    NULLIF(a.request_id, '') AS request_id,
    a.attempt_ms AS duration_ms,
    (a.cache_saved * 0.000000001) AS cache_saved_usd,
    a.reason,
    NULLIF(a.code, '') AS code,
    a.input AS input_tokens,
    a.cache_read AS cache_read_tokens,
    a.cache_write AS cache_write_tokens,
    a.output AS output_tokens,
    a.reasoning AS reasoning_tokens,
    a.usage_source = 2 AS estimated,
    a.priced = 1 AS priced,
    CASE WHEN a.priced = 1 OR a.cost > 0 THEN (a.cost * 0.000000001) END AS cost_usd,
    a.cost AS cost_nano_usd
FROM attempts a JOIN calls c ON c.id = a.call_id;

-- A call counted against a team if its team_path is LIKE the team's pattern.
CREATE VIEW finis_teams AS
SELECT t.name, parent.name AS parent, '%/' || t.id || '/%' AS pattern, t.revoked_at <> 0 AS deleted
FROM accounts t LEFT JOIN accounts parent ON parent.id = t.parent WHERE t.is_team = 1;

-- For the ranges of time that dashboards ask the views for.
CREATE INDEX calls_time ON calls (to_timestamp(started_at::float8 / 1000));
