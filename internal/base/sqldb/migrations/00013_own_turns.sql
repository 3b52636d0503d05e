-- +goose Up

-- What agents say that they used on logins of their own. It was not billed through finis, so it is not among the calls.
CREATE TABLE own_turns (
    turn               TEXT PRIMARY KEY,
    ended_at           INTEGER NOT NULL,
    agent              TEXT NOT NULL,
    model              TEXT NOT NULL,
    reason             TEXT NOT NULL,
    input_tokens       INTEGER NOT NULL,
    cache_read_tokens  INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    output_tokens      INTEGER NOT NULL,
    reasoning_tokens   INTEGER NOT NULL,
    priced             INTEGER NOT NULL,
    list_price         INTEGER NOT NULL -- nano-dollars, if priced
);
CREATE INDEX own_turns_time ON own_turns (ended_at);
