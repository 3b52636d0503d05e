-- +goose Up

-- What callers leave at providers and name again: stored responses and containers.
CREATE TABLE stored_objects (
    id         TEXT PRIMARY KEY, -- the provider's
    key_id     INTEGER NOT NULL,
    provider   TEXT NOT NULL,
    model      TEXT NOT NULL,
    name       TEXT NOT NULL, -- of the model, as the caller gave it
    tokens     INTEGER NOT NULL, -- of a response's whole conversation, or 0
    paid_until INTEGER NOT NULL, -- for a container, or 0
    used_at    INTEGER NOT NULL
);

CREATE INDEX stored_objects_by_use ON stored_objects (used_at);
