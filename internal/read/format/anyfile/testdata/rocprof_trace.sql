CREATE TABLE HIP (BeginNs, EndNs, pid, tid, Name, args, "Index");
INSERT INTO HIP VALUES (900, 1600, 41, 41, 'hipMemcpy', '( dst(0x1) src(0x2) sizeBytes(4096) kind(1))', 6),
  (1700, 1900, 41, 41, 'hipLaunchKernel', '()', 7);
CREATE TABLE OPS (BeginNs, EndNs, "dev-id", "queue-id", Name, pid, "Index");
INSERT INTO OPS VALUES (1000, 1500, 2, 0, 'CopyHostToDevice', 41, 6), (2001, 3002, 2, 0, 'scale(float*, int)', 41, 7),
  (3100, 3200, 2, 0, 'Marker', 41, 8);
