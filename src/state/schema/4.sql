-- No table changes, but an older release would misread what they now hold: the status `owed`,
-- saved hooks inside groups and modules, and a play's records on `local`.
PRAGMA user_version = 4;
