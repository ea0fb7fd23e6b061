package test

import (
	"testing"

	"github.com/rankprof/rankprof/internal/rundir/synthetic"
)

func TestTheTotalsBearOutOnlyTheTrueStraggler(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.check(synthetic.WithStraggler(3, 1, false).Write(s.path("R")))
	r := s.report("R")
	s.equal("who held up nobody",
		[]bool{r.heldUpNobody(0, false), r.heldUpNobody(1, false), r.heldUpNobody(2, false)}, []bool{true, false, true})
}
