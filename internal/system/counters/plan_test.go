package counters

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// slotsByBlock counts what a pass takes up, without the planner's own bookkeeping.
func slotsByBlock(names []string, arch string) map[string][]string {
	taken := map[string][]string{}
	for _, name := range names {
		parts, isDerived := partsOf(name, arch)
		if !isDerived {
			parts = []string{hardware(name)}
		}
		for _, part := range parts {
			if !slices.Contains(taken[Block(part)], part) {
				taken[Block(part)] = append(taken[Block(part)], part)
			}
		}
	}
	return taken
}

func checkLimits(t rapid.TB, passes [][]string, arch string) {
	for _, names := range passes {
		for block, slots := range slotsByBlock(names, arch) {
			if len(slots) > Limits[block] {
				t.Errorf("%s: a pass takes %v of block %q", arch, slots, block)
			}
		}
		at := slices.IndexFunc(names, func(name string) bool { return levelOf(name) != nil })
		if at >= 0 && (names[at+1] != Accumulator || slices.ContainsFunc(names[at+1:], func(name string) bool {
			return levelOf(name) != nil
		})) {
			t.Errorf("%s: a level is not alone with its accumulator in %v", arch, names)
		}
	}
}

func TestSetsAndBlocksTakeTheFewestPasses(t *testing.T) {
	for _, arch := range Architectures {
		for _, word := range slices.Concat(Sets, Blocks) {
			passes, err := Plan([]string{word}, arch)
			if err != nil {
				t.Fatal(err)
			}
			checkLimits(t, passes, arch)
			all := slices.Concat(passes...)
			accumulators := len(all) - len(slices.DeleteFunc(slices.Clone(all), func(name string) bool {
				return name == Accumulator
			}))
			fewest := accumulators
			for block, slots := range slotsByBlock(all, arch) {
				count := len(slots)
				if block == "SQ" {
					count += max(0, accumulators-1)
				}
				fewest = max(fewest, (count+Limits[block]-1)/Limits[block])
			}
			t.Log(arch, word, len(passes))
			if len(passes) != fewest {
				t.Errorf("%s on %s takes %d passes; %d are enough", word, arch, len(passes), fewest)
			}
		}
	}
}

func TestPlansOfNamedCounters(t *testing.T) {
	for _, c := range []struct{ request, arch, want string }{
		{"FETCH_SIZE,WRITE_SIZE", "gfx90a", "FETCH_SIZE WRITE_SIZE"},
		{"FETCH_SIZE WRITE_SIZE", "gfx942", "FETCH_SIZE; WRITE_SIZE"},
		{"FETCH_SIZE,WRITE_SIZE,TCC_EA_RDREQ_sum", "gfx90a:xnack-", "FETCH_SIZE WRITE_SIZE TCC_EA_RDREQ_sum"},
		{"TCC_EA_RDREQ_sum,SQ_WAVES,SQ_WAVES", "gfx950", "TCC_EA0_RDREQ_sum SQ_WAVES"},
		{
			"TCC_HIT[0],TCC_HIT[1],TCC_HIT[2],TCC_HIT[3],TCC_HIT_sum", "gfx908",
			"TCC_HIT[0] TCC_HIT[1] TCC_HIT[2] TCC_HIT[3] TCC_HIT_sum",
		},
		{
			"SQ_IFETCH_LEVEL,LdsLatency", "gfx90a",
			"SQ_IFETCH_LEVEL SQ_ACCUM_PREV_HIRES SQ_IFETCH; SQ_INST_LEVEL_LDS SQ_ACCUM_PREV_HIRES SQ_INSTS_LDS",
		},
		{
			"L2CacheHit", "gfx942",
			"AMD's profilers do not define L2CacheHit for gfx942; ask for what it is made of: TCC_HIT_sum,TCC_MISS_sum",
		},
		{"SQ_INSTS_VALU_FMA_F64", "gfx908", "gfx908 has no counter SQ_INSTS_VALU_FMA_F64; leave it out"},
		{"sol", "gfx1100", `counters can be planned for gfx908, gfx90a, gfx942, gfx950, not for "gfx1100"`},
	} {
		passes, err := Plan([]string{c.request}, c.arch)
		var lines []string
		for _, names := range passes {
			lines = append(lines, strings.Join(names, " "))
		}
		if err != nil {
			lines = []string{err.Error()}
		}
		if got := strings.Join(lines, "; "); got != c.want {
			t.Errorf("%s on %s gives %q, want %q", c.request, c.arch, got, c.want)
		}
	}
	for _, request := range []string{"", ",", "roofs", "SQ_", "SQ_WAVES;rm", "SQ_$(id)", Accumulator} {
		if passes, err := Plan([]string{request}, "gfx90a"); err == nil {
			t.Errorf("%q gives %v", request, passes)
		}
	}
}

func TestRocprofv3ReachesLevelsThroughItsOwnNames(t *testing.T) {
	pass := []string{"SQ_INST_LEVEL_LDS", Accumulator, "SQ_INSTS_LDS", "TCC_EA_RDREQ_sum", "TCC_EA_ATOMIC_sum"}
	for arch, want := range map[string]string{
		"gfx90a": "LdsLatency SQ_INSTS_LDS TCC_EA_RDREQ_sum TCC_EA_ATOMIC_sum",
		"gfx908": "SQ_INST_LEVEL_LDS SQ_INSTS_LDS TCC_EA_RDREQ_sum TCC_EA0_ATOMIC_sum",
	} {
		if got := strings.Join(ForSDK(pass, arch), " "); got != want {
			t.Errorf("%s: got %s, want %s", arch, got, want)
		}
	}
}

func TestAnyRequestIsCollectedWithinTheLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		arch := rapid.SampledFrom(Architectures).Draw(t, "arch")
		everything, _ := Plan([]string{"all"}, arch)
		choices := slices.DeleteFunc(slices.Concat(everything...), func(name string) bool { return name == Accumulator })
		for _, d := range derived {
			if among(arch, d.on) {
				choices = append(choices, slices.Repeat(strings.Fields(d.names), 4)...)
			}
		}
		request := rapid.SliceOfN(rapid.SampledFrom(choices), 1, 40).Draw(t, "request")
		passes, err := Plan(request, arch)
		if err != nil {
			t.Fatal(err)
		}
		checkLimits(t, passes, arch)
		for _, name := range request {
			if !slices.Contains(slices.Concat(passes...), name) {
				t.Errorf("%s is in none of %v", name, passes)
			}
		}
		if slices.ContainsFunc(passes, func(names []string) bool { return len(names) == 0 }) {
			t.Errorf("an empty pass in %v", passes)
		}
	})
}
