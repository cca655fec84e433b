PRAGMA user_version = 5;

ALTER TABLE things RENAME TO created_things;

-- See `ThingKey` and `SavedThing`. `host` is the one that a thing is on.
CREATE TABLE things (
  host INTEGER NOT NULL REFERENCES hosts ON DELETE CASCADE,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  part TEXT NOT NULL,
  login TEXT NOT NULL DEFAULT '',
  route TEXT NOT NULL DEFAULT '',
  created INTEGER,
  content TEXT,
  detail TEXT,
  claim_kind TEXT NOT NULL DEFAULT 'keeps',
  status TEXT NOT NULL DEFAULT 'claimed',
  play TEXT NOT NULL DEFAULT '',
  task TEXT NOT NULL DEFAULT '',
  delegating_host INTEGER,
  become_user TEXT,
  connection TEXT,
  created_at INTEGER,
  PRIMARY KEY (host, kind, name, part, login, route)
) WITHOUT ROWID;

INSERT OR IGNORE INTO things (host, kind, name, part, created, become_user)
  SELECT host, kind, name, part, row, become_user FROM created_things WHERE delegate = '';

INSERT OR IGNORE INTO things (host, kind, name, part, created, become_user, delegating_host)
  SELECT target.id, kind, name, part, row, become_user, own.id FROM created_things
  JOIN hosts AS own ON own.id = host
  JOIN hosts AS target ON target.scope = own.scope AND target.description ->> 'name' = delegate;

DROP TABLE created_things;
