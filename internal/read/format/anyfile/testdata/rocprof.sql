CREATE TABLE KERN ("Index", KernelName, "gpu-id", "queue-id", pid, grd, wgr, BeginNs, EndNs);
INSERT INTO KERN VALUES (0, '"scale(float*, int) [clone .kd]"', 2, 0, 41, 4096, 64, 2001, 3002);
