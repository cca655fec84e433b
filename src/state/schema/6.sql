PRAGMA user_version = 6;

-- See `RunLogs` and `Log`. All are null in what an older release has written.
ALTER TABLE runs ADD COLUMN who TEXT;
ALTER TABLE runs ADD COLUMN git_commit TEXT;
ALTER TABLE runs ADD COLUMN outcome TEXT;
ALTER TABLE logs ADD COLUMN ended INTEGER;
ALTER TABLE logs ADD COLUMN seconds REAL;
