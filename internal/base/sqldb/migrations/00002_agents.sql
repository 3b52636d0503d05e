-- +goose Up

-- Each record is JSON, and holds no prompt or answer: those are in transcripts.
-- The other columns repeat what queries select and sort by.

CREATE TABLE agents (
    id         TEXT PRIMARY KEY,
    host       TEXT NOT NULL, -- the daemon that runs it, and alone writes its rows
    lineage    TEXT NOT NULL, -- /ancestor/.../itself/
    token_hash TEXT NOT NULL,
    busy       INTEGER NOT NULL, -- it has a process or an open turn
    archived   INTEGER NOT NULL,
    attention  INTEGER NOT NULL, -- lowest first
    updated_at INTEGER NOT NULL,
    record     BLOB NOT NULL
);
CREATE INDEX agents_token ON agents (token_hash);
CREATE INDEX agents_attention ON agents (archived, attention, updated_at DESC, id);

CREATE TABLE turns (
    id       TEXT PRIMARY KEY,
    agent    TEXT NOT NULL,
    place    INTEGER NOT NULL, -- the order in which an agent's turns run
    ended_at INTEGER NOT NULL, -- 0 while open
    record   BLOB NOT NULL
);
CREATE INDEX turns_agent ON turns (agent, place);
