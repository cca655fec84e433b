-- Each file here leads from the version before it to its own, and never changes once released.
PRAGMA application_id = 1818324588;
PRAGMA user_version = 1;

CREATE TABLE meta (key_id TEXT NOT NULL);

-- One for each inventory source and playbook. Each workspace has a database of its own.
CREATE TABLE scopes (
  id INTEGER PRIMARY KEY,
  source TEXT NOT NULL,
  playbook TEXT NOT NULL,
  groups TEXT NOT NULL DEFAULT '[]',
  UNIQUE (source, playbook)
);

CREATE TABLE hosts (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  scope INTEGER NOT NULL REFERENCES scopes,
  description TEXT NOT NULL,
  host_key TEXT,
  hooks TEXT,
  is_leaving INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE hooks (digest TEXT PRIMARY KEY, content TEXT NOT NULL);

CREATE TABLE steps (
  host INTEGER NOT NULL REFERENCES hosts ON DELETE CASCADE,
  play TEXT NOT NULL,
  task TEXT NOT NULL,
  status TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  ran INTEGER NOT NULL,
  changed INTEGER NOT NULL,
  result TEXT,
  time INTEGER NOT NULL,
  PRIMARY KEY (host, play, task)
) WITHOUT ROWID;

CREATE TABLE pins (
  row INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  id TEXT,
  address TEXT NOT NULL,
  port INTEGER NOT NULL,
  host_key TEXT NOT NULL
);

CREATE TABLE runs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  scope INTEGER NOT NULL REFERENCES scopes,
  command TEXT NOT NULL,
  time INTEGER NOT NULL
);

CREATE TABLE logs (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  host TEXT NOT NULL,
  play TEXT NOT NULL,
  task TEXT NOT NULL,
  outcome TEXT NOT NULL,
  is_failure INTEGER NOT NULL,
  output TEXT NOT NULL,
  reason TEXT NOT NULL
);
