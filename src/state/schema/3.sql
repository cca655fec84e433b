PRAGMA user_version = 3;

-- See `CreatedThing`.
CREATE TABLE things (
  row INTEGER PRIMARY KEY AUTOINCREMENT,
  host INTEGER NOT NULL REFERENCES hosts ON DELETE CASCADE,
  delegate TEXT NOT NULL,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  part TEXT NOT NULL,
  become_user TEXT,
  time INTEGER NOT NULL,
  UNIQUE (host, delegate, kind, name, part)
);
