package counters

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func anyFormula(t *rapid.T, depth int) *Formula {
	operator := rapid.SampledFrom([]string{"", "+", "*", "/", "max", "either"}).Draw(t, "operator")
	if operator == "" || depth == 0 {
		return &Formula{name: rapid.SampledFrom([]string{"", "COLLECTED", "ABSENT"}).Draw(t, "name"), number: 2}
	}
	return &Formula{operator: operator, left: anyFormula(t, depth-1), right: anyFormula(t, depth-1)}
}

func TestAFormulaLacksACounterExactlyIfItHasNoValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		frame := &Frame{Rows: 1, Columns: map[string][]float64{"COLLECTED": {3}}, GPU: &GPU{}}
		formula := anyFormula(t, 3)
		var out [1]float64
		frame.Eval(formula, out[:])
		if frame.Lacks(formula) != math.IsNaN(out[0]) {
			t.Fatalf("its value is %v", out[0])
		}
	})
}
