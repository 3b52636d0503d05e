-- +goose Up

-- The running daemons that share a PostgreSQL database. Times are the server's.
CREATE TABLE hosts (
    public_key BLOB PRIMARY KEY, -- new at each start; its private half is only ever in memory
    name       TEXT NOT NULL,
    seen_at    INTEGER NOT NULL
);

-- A command on its way from one daemon to another, and then its answer.
CREATE TABLE errands (
    id         TEXT PRIMARY KEY,
    sender     BLOB NOT NULL,
    recipient  BLOB NOT NULL,
    stage      INTEGER NOT NULL, -- sent, taken, answered
    changed_at INTEGER NOT NULL,
    sealed     BLOB NOT NULL -- encrypted to whoever reads it next, and empty while taken
);
