CREATE TABLE rocpd_info_node (id, hostname);
INSERT INTO rocpd_info_node VALUES (1, 'n1');
CREATE TABLE rocpd_info_process (id, guid, pid, nid);
INSERT INTO rocpd_info_process VALUES (1, 'g', 41, 1);
CREATE TABLE rocpd_info_agent (id, absolute_index, type, name);
INSERT INTO rocpd_info_agent VALUES (9, 2, 'GPU', 'gfx90a');
CREATE TABLE rocpd_kernel_dispatch (id, event_id);
CREATE VIEW kernels (pid, guid, start, "end", stack_id, name, agent_abs_index, grid_x) AS
  VALUES (41, 'g', 2001, 3002, 7, 'scale(float*, int)', 2, 4096), (42, 'g', 1, 2, 8, 'of another process', 2, 1);
CREATE VIEW regions (pid, guid, start, "end", stack_id, name, tid, category) AS
  VALUES (41, 'g', 1700, 1900, 7, 'hipLaunchKernel', 41, 'HIP_RUNTIME_API');
