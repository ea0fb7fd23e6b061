CREATE TABLE rocpd_op (id, gpuId, queueId, start, "end", description, opType);
INSERT INTO rocpd_op VALUES (1, 2, 0, 2001, 3002, 'scale(float*, int)', 'KernelExecution'), (2, 2, 0, 1000, 1500, '', 'CopyHostToDevice');
CREATE VIEW op AS SELECT * FROM rocpd_op;
CREATE TABLE rocpd_api (id, pid, tid, start, "end", apiName, args);
INSERT INTO rocpd_api VALUES (7, 41, 41, 1700, 1900, 'hipLaunchKernel', ''), (8, 41, 41, 500, 9000, 'UserMarker', 'solve');
CREATE VIEW api AS SELECT * FROM rocpd_api;
CREATE TABLE rocpd_api_ops (api_id, op_id);
INSERT INTO rocpd_api_ops VALUES (7, 1);
