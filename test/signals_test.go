package test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// procStat gives a process's name, state and parent. The name is "" if it is gone.
func procStat(pid int) (name, state string, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(stat), "(")
	name, rest, _ = strings.Cut(rest, ") ")
	_, _ = fmt.Sscan(rest, &state, &parent)
	return name, state, parent
}

// supervisorOf returns the parent of a rank of the signals program.
func (s *sandbox) supervisorOf(rank int) int {
	s.Helper()
	_, _, parent := procStat(s.pidIn(fmt.Sprint("pid-", rank)))
	if name, _, _ := procStat(parent); name != "rankprof" {
		s.Fatalf("the parent of rank %d is %q", rank, name)
	}
	return parent
}

// awaitRelay returns when a rank's supervisor has passed on all signals that it had got. It takes them in order,
// so it is sent one more, which the signals program notes apart.
func (s *sandbox) awaitRelay(ranks ...int) {
	s.Helper()
	for _, rank := range ranks {
		s.awaitMark(rank, s.supervisorOf(rank))
	}
}

func (s *sandbox) awaitMark(rank, target int) {
	s.Helper()
	const mark = syscall.Signal(38)
	file := fmt.Sprint("marks-", rank)
	before := s.read(file)
	s.check(syscall.Kill(target, mark))
	s.waitUntil("the mark has arrived", func() bool { return s.read(file) != before })
}

func (s *sandbox) gotExactly(rank int, signals ...syscall.Signal) {
	s.Helper()
	var want strings.Builder
	for _, signal := range signals {
		fmt.Fprintf(&want, "%02d\n", int(signal))
	}
	file := fmt.Sprint("got-", rank)
	s.waitUntil("the signals have arrived", func() bool { return len(s.read(file)) >= want.Len() })
	s.awaitRelay(rank)
	s.equal("signals received by rank "+fmt.Sprint(rank), s.read(file), want.String())
}

func TestEachSignalArrivesOnce(t *testing.T) {
	signals := []syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGUSR1,
		syscall.SIGUSR2, syscall.SIGTERM, syscall.SIGXCPU, 34, 36,
		syscall.SIGURG, syscall.SIGPROF, syscall.SIGPIPE, syscall.SIGCHLD, syscall.SIGSEGV, syscall.SIGTTIN,
	}
	for name, c := range map[string]struct {
		sign      int
		arguments string
	}{"to the supervisor": {1, ""}, "to the group": {-1, ""}, "to the group that the program left": {-1, "leave"}} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			p := s.start("rankprof run -o R -- %s %s", s.compile("gcc", "signals.c"), c.arguments)
			s.awaitRelay(0)
			for i, signal := range signals {
				if i > 0 && signal == signals[i-1] {
					s.awaitRelay(0) // two of a kind merge while they are pending
				}
				s.check(syscall.Kill(c.sign*p.Process.Pid, signal))
				s.waitUntil("the signal has arrived", func() bool { return strings.Count(s.read("got-0"), "\n") > i })
			}
			s.gotExactly(0, signals...)
			s.write("stop", "")
			s.equal("status", p.finish().status, "0")
		})
	}
}

// `pkill -P` signals the supervisor's children and not the supervisor.
func TestSignalToTheChildrenDoesNotSwallowALaterOne(t *testing.T) {
	s := newSandbox(t)
	p := s.start("rankprof run -o R -- %s", s.compile("gcc", "signals.c"))
	s.awaitRelay(0)
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", p.Process.Pid))
	s.check(err)
	s.run("bash -c 'kill -USR1 %s'", children)
	// Nothing shows when the supervisor forgets its witness's signal, which it does after half a second.
	time.Sleep(time.Second)
	s.awaitRelay(0)
	s.check(p.Process.Signal(syscall.SIGUSR1))
	s.gotExactly(0, syscall.SIGUSR1, syscall.SIGUSR1)
	s.write("stop", "")
	s.equal("status", p.finish().status, "0")
}

func TestFloodOfRealTimeSignalsArrivesWhole(t *testing.T) {
	const count, signal = 5000, syscall.Signal(36)
	for name, sign := range map[string]int{"to the supervisor": 1, "to the group": -1} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			p := s.start("rankprof run -o R -- %s", s.compile("gcc", "signals.c"))
			s.pidIn("pid-0")
			for range count {
				s.check(syscall.Kill(sign*p.Process.Pid, signal))
			}
			s.gotExactly(0, slices.Repeat([]syscall.Signal{signal}, count)...)
			s.write("stop", "")
			s.equal("status", p.finish().status, "0")
		})
	}
}

func TestGroupsSignalReachesTheChildrenOfAProgramThatLeft(t *testing.T) {
	s := newSandbox(t)
	p := s.start("rankprof run -o R -- setsid sh -c 'trap : USR1 38; %s; exit 0'", s.compile("gcc", "signals.c"))
	s.pidIn("pid-0")
	s.check(syscall.Kill(-p.Process.Pid, syscall.SIGUSR1))
	s.awaitMark(0, -p.Process.Pid)
	s.waitUntil("the signal has arrived", func() bool { return s.read("got-0") != "" })
	s.equal("signals received", s.read("got-0"), "10\n")
	s.write("stop", "")
	s.equal("status", p.finish().status, "0")
}

func TestLaunchersSignalEachRankOnce(t *testing.T) {
	for name, c := range map[string]struct {
		sandbox func(*testing.T) *sandbox
		line    string
		signal  syscall.Signal
	}{
		"openmpi": {line: "mpirun.openmpi -n 2", signal: syscall.SIGUSR1},
		"mpich":   {line: "mpirun.mpich -n 2", signal: syscall.SIGTERM},
		"srun":    {slurmSandbox, "srun -N2 -n2", syscall.SIGUSR1},
		"torchrun": {func(t *testing.T) *sandbox {
			return newSandbox(t).withTorch()
		}, "torchrun " + oneNode() + " --no-python", syscall.SIGTERM},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			if c.sandbox != nil {
				s = c.sandbox(t)
			} else {
				s.needMPI(map[string]mpi{"openmpi": openMPI, "mpich": mpich}[name])
			}
			p := s.start("rankprof run -o R -- %s %s", c.line, s.compile("gcc", "signals.c"))
			s.awaitRelay(0, 1)
			s.check(p.Process.Signal(c.signal))
			s.gotExactly(0, c.signal)
			s.gotExactly(1, c.signal)
			s.write("stop", "")
			p.finish()
		})
	}
}

func TestStoppedJobIsContinuedThroughItsSupervisor(t *testing.T) {
	s := newSandbox(t)
	p := s.start("rankprof run -o R -- %s", s.compile("gcc", "signals.c"))
	s.awaitRelay(0)
	s.check(syscall.Kill(-p.Process.Pid, syscall.SIGSTOP))
	for _, pid := range []int{s.pidIn("pid-0"), p.Process.Pid} {
		s.waitUntil("the job has stopped", func() bool {
			_, state, _ := procStat(pid)
			return state == "T"
		})
	}
	s.write("stop", "")
	s.check(p.Process.Signal(syscall.SIGCONT))
	s.equal("status", p.finish().status, "0")
}

func isRunning(pid int) bool {
	name, state, _ := procStat(pid)
	return name != "" && state != "Z"
}

func TestKilledSupervisorLeavesNoOrphan(t *testing.T) {
	s := newSandbox(t)
	p := s.start("rankprof run -o R -- %s leave", s.compile("gcc", "signals.c"))
	t.Cleanup(func() { s.write("stop", "") })
	program := s.pidIn("pid-0")
	s.check(p.Process.Kill())
	s.waitUntil("the program has ended", func() bool { return !isRunning(program) })
	s.equal("status", p.finish().status, "killed")
}

func TestInheritedSignalSettingsPassThrough(t *testing.T) {
	s := newSandbox(t)
	const inherit = "env --ignore-signal=HUP,PIPE,TERM,USR1,CHLD,TSTP --block-signal=INT,USR2,TERM"
	const show = "grep -E '^Sig(Ign|Blk)' /proc/self/status"
	for folder, settings := range map[string]string{"A": inherit, "B": "", "/proc/unwritable": inherit} {
		s.equal("settings", s.run("%s rankprof run -o %s -- %s", settings, folder, show).stdout,
			s.run("%s %s", settings, show).stdout)
	}
	s.run("strip -o stripped %s", rankprof)
	s.equal("settings", s.run("%s ./stripped run -- %s", inherit, show).stdout, s.run("%s %s", inherit, show).stdout)
}
