package rundir

import "sync"

// A Follower reads the logs of a running job again and again, each time only what is new. Goroutines may share it.
// A nil one remembers nothing.
type Follower struct {
	mutex sync.Mutex
	logs  map[string]*Log
	nodes int // of the stacks in logs
}

// maxFollowedNodes take some 200 MB. The logs beyond them are read whole each time.
const maxFollowedNodes = 2 << 20

// Read is ReadLog. What it gave for the same path before must no longer be in use.
func (f *Follower) Read(path string) (*Log, error) {
	if f == nil {
		return ReadLog(path)
	}
	log := f.take(path)
	if err := log.Update(); err != nil {
		return nil, err
	}
	f.keep(log)
	return log, nil
}

func (f *Follower) take(path string) *Log {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	log := f.logs[path]
	if log == nil {
		return newLog(path)
	}
	delete(f.logs, path)
	f.nodes -= log.sampled.nodes()
	return log
}

func (f *Follower) keep(log *Log) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.logs == nil {
		f.logs = map[string]*Log{}
	}
	if f.nodes+log.sampled.nodes() <= maxFollowedNodes {
		f.logs[log.Path] = log
		f.nodes += log.sampled.nodes()
	}
}

func (s *sampled) nodes() int {
	if s.decoder == nil {
		return 0
	}
	return len(s.decoder.nodes)
}
