PRAGMA user_version = 2;

-- Counted only so that a flush has something to write.
ALTER TABLE meta ADD COLUMN flushes INTEGER NOT NULL DEFAULT 0;

-- See `Record`.
ALTER TABLE steps ADD COLUMN owed_to TEXT;
ALTER TABLE steps ADD COLUMN holds_secret INTEGER;
ALTER TABLE steps ADD COLUMN text_digest INTEGER;
ALTER TABLE steps ADD COLUMN is_retired INTEGER NOT NULL DEFAULT 0;

-- See `Removal`.
CREATE TABLE removals (row INTEGER PRIMARY KEY, content TEXT NOT NULL);
