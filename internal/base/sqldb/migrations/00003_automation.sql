-- +goose Up

-- What a parent has still to be told. A row is written with the child's ending
-- or request, and deleted with the prompt that tells it. It holds no content.
CREATE TABLE notices (
    seq     INTEGER PRIMARY KEY AUTOINCREMENT,
    subject TEXT NOT NULL UNIQUE, -- the id of a turn or of a permission request
    parent  TEXT NOT NULL,
    record  BLOB NOT NULL
);
CREATE INDEX notices_parent ON notices (parent, seq);

-- One event for one hook, until it has been delivered.
CREATE TABLE deliveries (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    host     TEXT NOT NULL, -- the daemon that delivers it
    hook     TEXT NOT NULL, -- a hash of the command or URL
    label    TEXT NOT NULL,
    event    BLOB NOT NULL,
    attempts INTEGER NOT NULL,
    due_at   INTEGER NOT NULL, -- 0 once it has been given up
    failure  TEXT NOT NULL,
    process  TEXT NOT NULL -- of the command that runs now, as JSON
);
CREATE INDEX deliveries_due ON deliveries (host, hook, due_at, seq);

-- The last period in which each key's budget was announced as reached.
CREATE TABLE budgets_reached (
    key_id INTEGER PRIMARY KEY,
    period INTEGER NOT NULL
);
