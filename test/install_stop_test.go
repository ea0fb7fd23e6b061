package test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rankprof/rankprof/internal/site/install"
)

func TestInstallThatIsStoppedLeavesTheEarlierState(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newInstallSite(t)
			s.install("systems --os rhel:9")
			before := s.snapshot(".local")
			// comgr is asked for when the rest has been unpacked.
			var stalled atomic.Bool
			s.meddleWith("comgr", func(w http.ResponseWriter, r *http.Request) bool {
				s.sendHalf(w, r)
				stalled.Store(true)
				<-r.Context().Done()
				return true
			})
			p := s.start("%s", s.line("systems"))
			s.waitUntil("the download stalls", stalled.Load)
			s.runsSystems(s.prefix, "6.4.0")
			s.check(p.Process.Signal(signal))
			if r := p.finish(); signal == syscall.SIGINT {
				s.contains(r.stderr, "interrupted")
				s.equal("the prefix", s.snapshot(".local"), before)
			}
			s.runsSystems(s.prefix, "6.4.0")
			s.equal("status", s.install("systems --os rhel:9").Tools[0].Status, install.Unchanged)
			s.equal("the prefix, swept", s.snapshot(".local"), before)
		})
	}
}

func TestInstallsAtOnceTakeTurns(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	var running []*process
	for _, arguments := range []string{"systems", "systems", "rocprofv3", "systems", "systems --prefix other"} {
		running = append(running, s.start("%s", s.line(arguments)))
	}
	installed := 0
	for _, p := range running {
		r := p.finish()
		s.equal(r.String(), r.status, "0")
		installed += strings.Count(r.stdout, "\nInstalled ")
	}
	s.equal("installs and downloads", []int{installed, len(s.downloads("rocprofiler-systems"))}, []int{3, 1})
	s.runsSystems(s.prefix, "6.4.0")
	s.run("%s/bin/rocprofv3", s.prefix)
}

// Whenever the kill comes, both tools are the old ones or both are the new.
func TestInstallKilledAtAnyMomentLeavesOneWholeState(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	old := "systems rocprofv3 --rocm 6.4.0"
	next := "systems rocprofv3 --rocm 6.4.1 --os rhel:8 --force"
	start := time.Now()
	s.install("%s", next)
	const steps = 12
	step := time.Since(start) / steps
	for n := range steps {
		// An install that was quicker than the kill shows nothing, so the kill comes sooner the next time.
		for ; ; step = step * 3 / 4 {
			s.install("%s", old)
			p := s.start("%s", s.line(next))
			time.Sleep(time.Duration(n+1) * step)
			_ = p.Process.Kill()
			r := p.finish()
			if r.status == "killed" {
				break
			}
			s.equal(r.String(), r.status, "0")
		}
		version := strings.TrimSpace(strings.TrimPrefix(s.run("%s/bin/rocprofv3", s.prefix).stdout, "rocprofv3 on ROCm "))
		s.runsSystems(s.prefix, version)
	}
	s.install("--remove systems rocprofv3")
	s.equal("what is left", s.snapshot(".local/share/rankprof"), []string{"/.local/share/rankprof"})
}
