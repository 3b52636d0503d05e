-- +goose Up

-- What each account, with all under it, has used of its limits. Package meter explains the columns.
ALTER TABLE meters RENAME TO meters_of_keys;
CREATE TABLE meters (
    account          INTEGER PRIMARY KEY,
    life_spent       INTEGER NOT NULL DEFAULT 0,
    day_start        INTEGER NOT NULL DEFAULT 0,
    day_spent        INTEGER NOT NULL DEFAULT 0,
    day_last_start   INTEGER NOT NULL DEFAULT 0,
    day_last_spent   INTEGER NOT NULL DEFAULT 0,
    week_start       INTEGER NOT NULL DEFAULT 0,
    week_spent       INTEGER NOT NULL DEFAULT 0,
    week_last_start  INTEGER NOT NULL DEFAULT 0,
    week_last_spent  INTEGER NOT NULL DEFAULT 0,
    month_start      INTEGER NOT NULL DEFAULT 0,
    month_spent      INTEGER NOT NULL DEFAULT 0,
    month_last_start INTEGER NOT NULL DEFAULT 0,
    month_last_spent INTEGER NOT NULL DEFAULT 0,
    held             INTEGER NOT NULL DEFAULT 0,
    in_flight        INTEGER NOT NULL DEFAULT 0,
    calls_whole_at   INTEGER NOT NULL DEFAULT 0, -- these three are in nanoseconds
    tokens_whole_at  INTEGER NOT NULL DEFAULT 0,
    seen_at          INTEGER NOT NULL DEFAULT 0
);
-- The old meter knew only its key's own period. The other windows start from the same figures.
-- The allowance of calls is whole at most a minute after the meter was last used.
INSERT INTO meters (account, life_spent, day_start, day_spent, week_start, week_spent, month_start, month_spent,
    held, in_flight, calls_whole_at, seen_at)
SELECT key_id, spent, period_start, spent, period_start, spent, period_start, spent,
    held, in_flight, refilled_at, refilled_at - 60000000000
FROM meters_of_keys;
DROP TABLE meters_of_keys;

-- The last sign of life. After a crash, the replica's calls are charged for their time until then.
ALTER TABLE replicas ADD COLUMN alive_at INTEGER NOT NULL DEFAULT 0;

-- The last period in which each account's budget was announced as low.
CREATE TABLE budgets_low (
    key_id INTEGER PRIMARY KEY,
    period INTEGER NOT NULL
);
