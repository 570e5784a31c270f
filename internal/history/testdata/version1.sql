-- A history of schema version 1, with synthetic values. Every later release must open it: never edit this file.
PRAGMA application_id = 1196902489;
PRAGMA user_version = 1;

CREATE TABLE gpus (
  id          INTEGER PRIMARY KEY,
  key         TEXT NOT NULL UNIQUE,
  name        TEXT NOT NULL,
  first_index INTEGER NOT NULL,
  last_index  INTEGER NOT NULL
) STRICT;

CREATE TABLE entries (
  gpu              INTEGER NOT NULL REFERENCES gpus,
  time             INTEGER NOT NULL,
  samples          INTEGER NOT NULL,
  verdict          TEXT NOT NULL,
  faults           TEXT NOT NULL,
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
  power_limit REAL NOT NULL,
  shared      INTEGER NOT NULL,
  PRIMARY KEY (gpu, time, benchmark)
) STRICT, WITHOUT ROWID;


CREATE TABLE retention (
  milliseconds INTEGER NOT NULL,
  bytes        INTEGER NOT NULL,
  pruned       INTEGER NOT NULL,
  thinned      INTEGER NOT NULL
) STRICT;

INSERT INTO retention VALUES (34560000000, 67108864, 1767700800000, 0);
INSERT INTO gpus VALUES (1, 'GPU-synthetic-a', 'Synthetic A', 0, 1), (2, 'nvsonar:0:Synthetic A', 'Synthetic A', 0, 0), (3, 'GPU-synthetic-lost', 'Synthetic B', 2, 2);
INSERT INTO entries VALUES (1, 1767268800000, 10, 'compute_bound', '', 5, 100, 59, 60, 62, 97, 99, 100, 301, 20, 0, 0, 98, 40, 300, 60, 1900, 0);
INSERT INTO entries VALUES (1, 1767355200000, 10, 'compute_bound', '', 5, 100, 59, 60, 62, 97, 99, 100, 301, 20, 1, 0, 98, 40, 300, 60, 1900, 0);
INSERT INTO entries VALUES (1, 1767441600000, 10, 'compute_bound', '', 5, 100, 59, 60, 62, 97, 99, 100, 301, 20, 2, 0, 98, 40, 300, 60, 1900, 0);
INSERT INTO entries VALUES (1, 1767528000000, 10, 'compute_bound', '', 5, 100, 69, 70, 72, 97, 99, 100, 301, 20, 3, 0, 98, 40, 300, 70, 1700, 0);
INSERT INTO entries VALUES (1, 1767614400000, 10, 'compute_bound', '', 5, 100, 69, 70, 72, 97, 99, 100, 301, 20, 4, 0, 98, 40, 300, 70, 1700, 0);
INSERT INTO entries VALUES (1, 1767700800000, 10, 'compute_bound', 'ecc_uncorrected', 5, 40, 69, 70, 72, 97, 99, 100, 301, 20, 5, 1, 98, 40, 300, 70, 1700, 0);
INSERT INTO entries VALUES (2, 1767182400000, 1, '', '', 0, NULL, 35, 35, 35, 0, 0, 0, 50, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO entries VALUES (3, 1767268800000, 0, 'unknown', 'gpu_lost', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO scores VALUES (1, 1767268800000, 'fp32', 50, 'TFLOPS', 350, 0);
INSERT INTO scores VALUES (1, 1767355200000, 'fp32', 50, 'TFLOPS', 350, 0);
INSERT INTO scores VALUES (1, 1767441600000, 'fp32', 20, 'TFLOPS', 350, 1);
INSERT INTO scores VALUES (1, 1767528000000, 'fp32', 30, 'TFLOPS', 200, 0);
INSERT INTO scores VALUES (1, 1767614400000, 'fp32', 45, 'TFLOPS', 350, 0);
INSERT INTO scores VALUES (1, 1767700800000, 'fp32', 45, 'TFLOPS', 350, 0);
