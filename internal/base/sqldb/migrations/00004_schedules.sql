-- +goose Up

-- Each record is JSON. A schedule's prompt is not in it, but in a file on its host.

CREATE TABLE schedules (
    id      TEXT PRIMARY KEY,
    name    TEXT NOT NULL UNIQUE, -- in lower case; the id if it has none
    host    TEXT NOT NULL, -- the daemon that alone fires it
    next_at INTEGER NOT NULL, -- 0 while paused
    version INTEGER NOT NULL, -- a write must name the version that it read
    record  BLOB NOT NULL
);
CREATE INDEX schedules_due ON schedules (host, next_at);

CREATE TABLE schedule_runs (
    schedule TEXT NOT NULL,
    number   INTEGER NOT NULL,
    started  INTEGER NOT NULL, -- it has a turn
    record   BLOB NOT NULL,
    PRIMARY KEY (schedule, number)
);
