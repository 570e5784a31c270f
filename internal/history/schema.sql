-- Times are Unix milliseconds. A reading that was not taken is NULL.
CREATE TABLE gpus (
  id          INTEGER PRIMARY KEY,
  key         TEXT NOT NULL UNIQUE, -- the UUID, or nvsonar:INDEX:NAME
  name        TEXT NOT NULL,
  first_index INTEGER NOT NULL,
  last_index  INTEGER NOT NULL
) STRICT;

CREATE TABLE entries (
  gpu              INTEGER NOT NULL REFERENCES gpus,
  time             INTEGER NOT NULL,
  samples          INTEGER NOT NULL,
  verdict          TEXT NOT NULL,
  faults           TEXT NOT NULL, -- names, with spaces between
  seconds          REAL,
  health           REAL,
  temperature_min  REAL,
  temperature      REAL,
  temperature_max  REAL,
  busy_min         REAL,
  busy             REAL,
  busy_max         REAL,
  power            REAL,
  throttled        REAL,
  ecc_corrected    REAL,
  ecc_uncorrected  REAL,
  load_busy        REAL,
  load_memory_busy REAL,
  load_power       REAL,
  load_temperature REAL,
  load_clock       REAL,
  load_held        REAL,
  PRIMARY KEY (gpu, time)
) STRICT, WITHOUT ROWID;

CREATE TABLE scores (
  gpu         INTEGER NOT NULL REFERENCES gpus,
  time        INTEGER NOT NULL,
  benchmark   TEXT NOT NULL,
  value       REAL NOT NULL,
  unit        TEXT NOT NULL,
  power_limit REAL NOT NULL, -- 0 where the GPU states none
  shared      INTEGER NOT NULL,
  PRIMARY KEY (gpu, time, benchmark)
) STRICT, WITHOUT ROWID;

-- One row. It is in the file so that every writer keeps to the same limits.
CREATE TABLE retention (
  milliseconds INTEGER NOT NULL,
  bytes        INTEGER NOT NULL,
  pruned       INTEGER NOT NULL, -- when the limits were last applied
  thinned      INTEGER NOT NULL  -- entries before this are thinned already
) STRICT;
