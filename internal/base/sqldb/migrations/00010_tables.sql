-- +goose Up

-- Format 2 has calls as columns. Format 1's records can only be decoded in Go, so its
-- tables are set aside here, and ledger.Upgrade empties and drops them and sets this counter to 2.
INSERT INTO counters VALUES ('format', 1);
DELETE FROM counters WHERE name = 'standings';
DROP TABLE standings;
DROP TABLE marks;
DROP INDEX totals_key;
DROP INDEX totals_agent;
ALTER TABLE calls RENAME TO calls_format1;
ALTER TABLE totals RENAME TO totals_format1;

-- Times are Unix milliseconds, money is nano-dollars, and absent text is empty.
CREATE TABLE calls (
    id               INTEGER PRIMARY KEY,
    started_at       INTEGER NOT NULL,
    key_id           INTEGER NOT NULL,
    key_name         TEXT NOT NULL,
    team             TEXT NOT NULL,
    team_path        TEXT NOT NULL, -- the ids of all the teams that it counted against, as in /3/7/
    agent            TEXT NOT NULL,
    turn             TEXT NOT NULL,
    user_name        TEXT NOT NULL,
    session          TEXT NOT NULL,
    tags             TEXT NOT NULL, -- a JSON object
    model            TEXT NOT NULL,
    dialect          TEXT NOT NULL,
    operation        TEXT NOT NULL,
    stream           INTEGER NOT NULL,
    side             INTEGER NOT NULL,
    duration_ms      INTEGER NOT NULL,
    first_token_ms   INTEGER NOT NULL,
    notes            TEXT NOT NULL, -- a JSON array

    reason           TEXT NOT NULL,
    source           TEXT NOT NULL,
    native           TEXT NOT NULL,
    summary          TEXT NOT NULL,
    next_step        TEXT NOT NULL,
    code             TEXT NOT NULL,
    param            TEXT NOT NULL,
    stopped_by       TEXT NOT NULL,
    inferred         INTEGER NOT NULL,
    limit_value      INTEGER NOT NULL,
    retry_after_ms   INTEGER NOT NULL,
    resets_at        INTEGER NOT NULL,

    input            INTEGER NOT NULL,
    cache_read       INTEGER NOT NULL,
    cache_write      INTEGER NOT NULL,
    output           INTEGER NOT NULL,
    reasoning        INTEGER NOT NULL,
    cache_write_long INTEGER NOT NULL,
    searches         INTEGER NOT NULL,
    tier             TEXT NOT NULL,
    usage_source     INTEGER NOT NULL, -- absent, reported, estimated
    priced           INTEGER NOT NULL,
    cost             INTEGER NOT NULL, -- if it is not priced, the part that is known

    -- Nearly every call has one attempt, with the call's own ending, usage and cost. The
    -- columns below then say the rest of it, and it has no row in attempts. Otherwise
    -- has_attempt_rows is set, and they repeat the last attempt's.
    attempt_count    INTEGER NOT NULL,
    has_attempt_rows INTEGER NOT NULL,
    provider         TEXT NOT NULL,
    provider_model   TEXT NOT NULL,
    status           INTEGER NOT NULL,
    attempt_ms       INTEGER NOT NULL,
    request_id       TEXT NOT NULL,
    cache_saved      INTEGER NOT NULL
);
CREATE INDEX calls_key ON calls (key_name, id);
CREATE INDEX calls_agent ON calls (agent, id) WHERE agent <> '';
CREATE INDEX calls_turn ON calls (turn, id) WHERE turn <> '';
CREATE INDEX calls_user ON calls (user_name, id) WHERE user_name <> '';
CREATE INDEX calls_session ON calls (session, id) WHERE session <> '';
CREATE INDEX calls_unusual ON calls (reason, id) WHERE reason <> 'end_turn' AND reason <> 'tool_use';

CREATE TABLE attempts (
    call_id          INTEGER NOT NULL,
    number           INTEGER NOT NULL, -- from 1
    provider         TEXT NOT NULL,
    provider_model   TEXT NOT NULL,
    status           INTEGER NOT NULL,
    attempt_ms       INTEGER NOT NULL,
    request_id       TEXT NOT NULL,
    cache_saved      INTEGER NOT NULL,

    reason           TEXT NOT NULL,
    source           TEXT NOT NULL,
    native           TEXT NOT NULL,
    summary          TEXT NOT NULL,
    next_step        TEXT NOT NULL,
    code             TEXT NOT NULL,
    param            TEXT NOT NULL,
    stopped_by       TEXT NOT NULL,
    inferred         INTEGER NOT NULL,
    limit_value      INTEGER NOT NULL,
    retry_after_ms   INTEGER NOT NULL,
    resets_at        INTEGER NOT NULL,

    input            INTEGER NOT NULL,
    cache_read       INTEGER NOT NULL,
    cache_write      INTEGER NOT NULL,
    output           INTEGER NOT NULL,
    reasoning        INTEGER NOT NULL,
    cache_write_long INTEGER NOT NULL,
    searches         INTEGER NOT NULL,
    tier             TEXT NOT NULL,
    usage_source     INTEGER NOT NULL,
    priced           INTEGER NOT NULL,
    cost             INTEGER NOT NULL,
    PRIMARY KEY (call_id, number)
) WITHOUT ROWID;

-- Finds the calls that have a tag.
CREATE TABLE call_tags (
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    call_id INTEGER NOT NULL,
    PRIMARY KEY (name, value, call_id)
) WITHOUT ROWID;

-- Sums of calls for each minute and each combination of labels. They outlive the
-- calls, and can answer any question. The two tables below answer most of them sooner.
CREATE TABLE minute_totals (
    start           INTEGER NOT NULL,
    hash            INTEGER NOT NULL, -- of the labels, which are too long for a key
    reason          TEXT NOT NULL,
    model           TEXT NOT NULL,
    provider        TEXT NOT NULL,
    team            TEXT NOT NULL,
    team_path       TEXT NOT NULL,
    key_name        TEXT NOT NULL,
    agent           TEXT NOT NULL,
    user_name       TEXT NOT NULL,
    session         TEXT NOT NULL,
    tags            TEXT NOT NULL,

    first_id        INTEGER NOT NULL, -- the range of ids that the calls lie in
    last_id         INTEGER NOT NULL,
    calls           INTEGER NOT NULL,
    cost            INTEGER NOT NULL,
    unpriced        INTEGER NOT NULL,
    estimated       INTEGER NOT NULL,
    input           INTEGER NOT NULL,
    cache_read      INTEGER NOT NULL,
    cache_write     INTEGER NOT NULL,
    output          INTEGER NOT NULL,
    reasoning       INTEGER NOT NULL,
    duration_ms     INTEGER NOT NULL,
    first_token_ms  INTEGER NOT NULL,
    first_tokens    INTEGER NOT NULL,
    cut_off_cost    INTEGER NOT NULL,
    broken_cost     INTEGER NOT NULL,
    abandoned_cost  INTEGER NOT NULL,
    cache_saved     INTEGER NOT NULL,
    PRIMARY KEY (start, hash)
) WITHOUT ROWID;
CREATE INDEX minute_totals_key ON minute_totals (key_name, start);

-- The same for each day and each six days, for a question about two kinds of name, such as key and tag.
CREATE TABLE day_totals (
    span            INTEGER NOT NULL,
    start           INTEGER NOT NULL,
    hash            INTEGER NOT NULL,
    reason          TEXT NOT NULL,
    model           TEXT NOT NULL,
    provider        TEXT NOT NULL,
    team            TEXT NOT NULL,
    team_path       TEXT NOT NULL,
    key_name        TEXT NOT NULL,
    agent           TEXT NOT NULL,
    user_name       TEXT NOT NULL,
    session         TEXT NOT NULL,
    tags            TEXT NOT NULL,

    first_id        INTEGER NOT NULL,
    last_id         INTEGER NOT NULL,
    calls           INTEGER NOT NULL,
    cost            INTEGER NOT NULL,
    unpriced        INTEGER NOT NULL,
    estimated       INTEGER NOT NULL,
    input           INTEGER NOT NULL,
    cache_read      INTEGER NOT NULL,
    cache_write     INTEGER NOT NULL,
    output          INTEGER NOT NULL,
    reasoning       INTEGER NOT NULL,
    duration_ms     INTEGER NOT NULL,
    first_token_ms  INTEGER NOT NULL,
    first_tokens    INTEGER NOT NULL,
    cut_off_cost    INTEGER NOT NULL,
    broken_cost     INTEGER NOT NULL,
    abandoned_cost  INTEGER NOT NULL,
    cache_saved     INTEGER NOT NULL,
    PRIMARY KEY (span, start, hash)
) WITHOUT ROWID;
CREATE INDEX day_totals_key ON day_totals (key_name, span, start);

-- Sums over longer spans: of all calls, and of each key, agent, user, session and tag. Each has
-- rows that are split by reason, model, provider and team, and one with no reason_group that is not.
CREATE TABLE totals (
    dimension       TEXT NOT NULL, -- empty for all calls, or key, agent, user, session or tag:NAME
    span            INTEGER NOT NULL,
    reason_group    TEXT NOT NULL,
    start           INTEGER NOT NULL,
    name            TEXT NOT NULL,
    hash            INTEGER NOT NULL, -- of the five columns below
    reason          TEXT NOT NULL,
    model           TEXT NOT NULL,
    provider        TEXT NOT NULL,
    team            TEXT NOT NULL,
    team_path       TEXT NOT NULL,

    first_id        INTEGER NOT NULL,
    last_id         INTEGER NOT NULL,
    calls           INTEGER NOT NULL,
    cost            INTEGER NOT NULL,
    unpriced        INTEGER NOT NULL,
    estimated       INTEGER NOT NULL,
    input           INTEGER NOT NULL,
    cache_read      INTEGER NOT NULL,
    cache_write     INTEGER NOT NULL,
    output          INTEGER NOT NULL,
    reasoning       INTEGER NOT NULL,
    duration_ms     INTEGER NOT NULL,
    first_token_ms  INTEGER NOT NULL,
    first_tokens    INTEGER NOT NULL,
    cut_off_cost    INTEGER NOT NULL,
    broken_cost     INTEGER NOT NULL,
    abandoned_cost  INTEGER NOT NULL,
    cache_saved     INTEGER NOT NULL,
    PRIMARY KEY (dimension, span, reason_group, start, name, hash)
) WITHOUT ROWID;
CREATE INDEX totals_name ON totals (dimension, name, span, start) WHERE name <> '' AND reason_group <> '';
