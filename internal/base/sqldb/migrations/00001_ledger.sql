-- +goose Up

-- Times are Unix milliseconds, and money is nano-dollars.

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO counters VALUES ('keys', 0), ('replicas', 0);

CREATE TABLE keys (
    id         INTEGER PRIMARY KEY,
    version    INTEGER NOT NULL UNIQUE, -- the counter at the last change
    name       TEXT NOT NULL,
    hash       BLOB NOT NULL,
    budget     INTEGER,
    period     TEXT NOT NULL,
    models     TEXT NOT NULL, -- one pattern a line
    rpm        INTEGER NOT NULL,
    concurrent INTEGER NOT NULL,
    agent      TEXT NOT NULL,
    parent     INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER NOT NULL
);
CREATE UNIQUE INDEX keys_name ON keys (name) WHERE revoked_at = 0;
CREATE INDEX keys_callers ON keys (id) WHERE revoked_at = 0 AND agent = '';

-- What each key has used of its limits.
CREATE TABLE meters (
    key_id       INTEGER PRIMARY KEY,
    period_start INTEGER NOT NULL DEFAULT 0,
    spent        INTEGER NOT NULL DEFAULT 0,
    held         INTEGER NOT NULL DEFAULT 0,
    in_flight    INTEGER NOT NULL DEFAULT 0,
    refilled_at  INTEGER NOT NULL DEFAULT 0 -- in nanoseconds: when the minute's allowance is whole again
);

-- The processes that write the ledger.
CREATE TABLE replicas (
    id   INTEGER PRIMARY KEY,
    beat INTEGER NOT NULL
);

-- One row for each commit since its replica last filed calls in the tables below.
CREATE TABLE journal (
    id      INTEGER PRIMARY KEY, -- the replica, then the commit's number
    settled BLOB NOT NULL,
    holds   BLOB NOT NULL
);

CREATE TABLE calls (
    id     INTEGER PRIMARY KEY,
    record BLOB NOT NULL
);

-- An index of calls: the blocks of ids in which a key, model, reason and so on occurs.
CREATE TABLE marks (
    term  INTEGER NOT NULL,
    block INTEGER NOT NULL,
    PRIMARY KEY (term, block)
) WITHOUT ROWID;

-- Sums of calls by minute, hour and day, each without key, with key, and with key and agent.
CREATE TABLE totals (
    grain          INTEGER NOT NULL,
    start          INTEGER NOT NULL,
    reason         TEXT NOT NULL,
    model          TEXT NOT NULL,
    key_name       TEXT NOT NULL,
    agent          TEXT NOT NULL,
    first_id       INTEGER NOT NULL,
    last_id        INTEGER NOT NULL,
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
    PRIMARY KEY (grain, start, reason, model, key_name, agent)
) WITHOUT ROWID;
CREATE INDEX totals_key ON totals (key_name, (grain + 0), start) WHERE key_name <> '';
CREATE INDEX totals_agent ON totals (agent, (grain + 0), start) WHERE agent <> '';
