-- Times are nanoseconds on one clock for all ranks. What is unknown is NULL.
CREATE TABLE ranks (
  rank INTEGER PRIMARY KEY,
  host TEXT,
  rank_source TEXT NOT NULL,
  exit_code INTEGER,
  signal TEXT,
  wall_ns INTEGER,
  dropped_events INTEGER NOT NULL, -- calls that are in call_totals and not in calls
  unix_time INTEGER NOT NULL       -- 1 if its times are Unix times
);
CREATE TABLE names (id INTEGER PRIMARY KEY, name TEXT NOT NULL, short_name TEXT NOT NULL);
CREATE TABLE call_records (
  id INTEGER PRIMARY KEY,
  rank INTEGER NOT NULL,
  thread TEXT,
  kind TEXT NOT NULL, -- mpi, file, hip, hsa, rccl, range, parallel, step, operator, function or collective
  name_id INTEGER NOT NULL REFERENCES names,
  start_ns INTEGER NOT NULL,
  end_ns INTEGER NOT NULL,
  bytes INTEGER,
  peer INTEGER, -- the other side or the root, as a rank of the communicator
  tag INTEGER
);
CREATE TABLE kernel_records (
  id INTEGER PRIMARY KEY,
  rank INTEGER NOT NULL,
  device TEXT,
  queue TEXT,
  name_id INTEGER NOT NULL REFERENCES names,
  start_ns INTEGER,
  end_ns INTEGER,
  launch_id INTEGER REFERENCES call_records,
  grid_x INTEGER, grid_y INTEGER, grid_z INTEGER, -- in work-items; x alone is the product of the three
  workgroup_x INTEGER, workgroup_y INTEGER, workgroup_z INTEGER,
  lds_bytes INTEGER, scratch_bytes INTEGER, vgprs INTEGER, accum_vgprs INTEGER, sgprs INTEGER, -- NULL also for 0
  collective TEXT,
  bytes INTEGER
);
CREATE TABLE copies (
  rank INTEGER NOT NULL,
  device TEXT,
  direction TEXT NOT NULL,
  start_ns INTEGER NOT NULL,
  end_ns INTEGER NOT NULL,
  launch_id INTEGER REFERENCES call_records,
  bytes INTEGER
);
CREATE TABLE gaps ( -- calls that ended in these times are in call_totals, and may be missing from calls
  rank INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,
  end_ns INTEGER NOT NULL
);
CREATE TABLE counter_records (
  rank INTEGER NOT NULL,
  pass INTEGER NOT NULL,       -- from 1
  name_id INTEGER NOT NULL REFERENCES names,
  occurrence INTEGER NOT NULL, -- of that kernel in that pass, from 1
  counter TEXT NOT NULL,
  value REAL NOT NULL
);
CREATE TABLE call_totals (
  rank INTEGER NOT NULL,
  kind TEXT NOT NULL, -- as in calls, or kernel or copy
  name TEXT NOT NULL,
  calls INTEGER NOT NULL,
  total_ns INTEGER NOT NULL
);
CREATE TABLE telemetry (
  rank INTEGER NOT NULL, -- for a GPU, the rank that watched its node
  measure TEXT NOT NULL,
  unit TEXT NOT NULL,
  time_ns INTEGER NOT NULL,
  value REAL NOT NULL
);
CREATE VIEW calls AS
  SELECT r.*, name, end_ns - start_ns AS duration_ns FROM call_records r JOIN names n ON n.id = name_id;
CREATE VIEW kernels AS
  SELECT r.*, name, short_name, end_ns - start_ns AS duration_ns FROM kernel_records r JOIN names n ON n.id = name_id;
CREATE VIEW counters AS
  SELECT r.*, name, short_name FROM counter_records r JOIN names n ON n.id = name_id;
PRAGMA user_version = 1;
