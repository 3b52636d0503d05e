-- +goose Up

-- Teams, callers' keys and agents' keys are accounts in one tree. A team has no secret.
ALTER TABLE keys RENAME TO accounts;
ALTER TABLE accounts ADD COLUMN is_team INTEGER NOT NULL DEFAULT 0;
ALTER TABLE accounts ADD COLUMN tpm INTEGER NOT NULL DEFAULT 0;
ALTER TABLE accounts ADD COLUMN expires_at INTEGER NOT NULL DEFAULT 0;
DROP INDEX keys_name;
DROP INDEX keys_callers;
CREATE UNIQUE INDEX accounts_name ON accounts (is_team, name) WHERE revoked_at = 0;
CREATE INDEX accounts_callers ON accounts (is_team, id) WHERE revoked_at = 0 AND agent = '';

-- A key has one secret, and after a rotation also those that are in their grace period.
CREATE TABLE secrets (
    account INTEGER NOT NULL,
    hash    BLOB NOT NULL,
    ends_at INTEGER NOT NULL, -- 0 for the present secret
    PRIMARY KEY (account, hash)
) WITHOUT ROWID;
INSERT INTO secrets SELECT id, hash, 0 FROM accounts;
ALTER TABLE accounts DROP COLUMN hash;

-- Who changed which key, team or token.
CREATE TABLE changes (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    changed_at INTEGER NOT NULL,
    actor      TEXT NOT NULL,
    action     TEXT NOT NULL,
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    detail     TEXT NOT NULL,
    team_path  TEXT NOT NULL -- the ids of the teams that it was under, as in /3/7/
);
