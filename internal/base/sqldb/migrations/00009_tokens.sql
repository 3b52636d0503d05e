-- +goose Up

-- Tokens with a role. One that is revoked is deleted; the table changes keeps its history.
CREATE TABLE tokens (
    hash       TEXT PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    role       TEXT NOT NULL,
    team       INTEGER NOT NULL, -- an account's id, or 0 for all teams
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL  -- 0 for never
);

-- The dashboard's sign-in links and sessions that were made with a token.
CREATE TABLE passes (
    hash       TEXT PRIMARY KEY,
    kind       TEXT NOT NULL, -- link or session
    token      TEXT NOT NULL, -- its hash
    expires_at INTEGER NOT NULL
);

-- The forms that the dashboard has received lately, so that one that is sent again acts once.
CREATE TABLE submissions (
    hash        TEXT PRIMARY KEY,
    received_at INTEGER NOT NULL,
    done        INTEGER NOT NULL,
    result      TEXT NOT NULL -- the page that it led to
);
