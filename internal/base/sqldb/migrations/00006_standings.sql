-- +goose Up

-- For each key and each agent: what ranks it over the last 30 days, 7 days and 24 hours,
-- and its sums over all time. It has a row for each reason and model, and one with no
-- reason for all its calls. No index follows these, to keep filing cheap.
CREATE TABLE standings (
    dimension      TEXT NOT NULL, -- key or agent
    reason         TEXT NOT NULL,
    model          TEXT NOT NULL,
    name           TEXT NOT NULL,
    month_cost     INTEGER NOT NULL,
    month_calls    INTEGER NOT NULL,
    week_cost      INTEGER NOT NULL,
    week_calls     INTEGER NOT NULL,
    day_cost       INTEGER NOT NULL,
    day_calls      INTEGER NOT NULL,
    calls          INTEGER NOT NULL,
    unpriced       INTEGER NOT NULL,
    estimated      INTEGER NOT NULL,
    input          INTEGER NOT NULL,
    cache_read     INTEGER NOT NULL,
    cache_write    INTEGER NOT NULL,
    output         INTEGER NOT NULL,
    reasoning      INTEGER NOT NULL,
    cost           INTEGER NOT NULL,
    duration_ms    INTEGER NOT NULL,
    first_token_ms INTEGER NOT NULL,
    first_tokens   INTEGER NOT NULL,
    PRIMARY KEY (dimension, reason, model, name)
) WITHOUT ROWID;

-- The hour that those windows have been moved to. At zero they hold every call.
INSERT INTO counters VALUES ('standings', 0);

-- This grain is a day's, with key and agent.
INSERT INTO standings
SELECT dimension, of_reason, of_model, name, SUM(cost), SUM(calls), SUM(cost), SUM(calls), SUM(cost), SUM(calls),
    SUM(calls), SUM(unpriced), SUM(estimated), SUM(input), SUM(cache_read), SUM(cache_write), SUM(output), SUM(reasoning),
    SUM(cost), SUM(duration_ms), SUM(first_token_ms), SUM(first_tokens)
FROM (
    SELECT 'key' AS dimension, '' AS of_reason, '' AS of_model, key_name AS name, * FROM totals WHERE grain = 86400002
    UNION ALL SELECT 'key', reason, model, key_name, * FROM totals WHERE grain = 86400002
    UNION ALL SELECT 'agent', '', '', agent, * FROM totals WHERE grain = 86400002
    UNION ALL SELECT 'agent', reason, model, agent, * FROM totals WHERE grain = 86400002
) AS days
GROUP BY dimension, of_reason, of_model, name;
