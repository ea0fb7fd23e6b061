package stragglers

import (
	"math/rand/v2"
	"testing"
)

func TestThinnedSamplesOfEqualRanksStayWithinTheNoise(t *testing.T) {
	const periodNS, looks = 200e6, 500
	random := rand.New(rand.NewPCG(1, 2))
	sampledWait := func(share float64) (ns int64) {
		for range looks {
			if random.Float64() < share {
				ns += periodNS
			}
		}
		return ns
	}
	for _, excess := range []float64{0, 0.25} {
		var beyond int
		for range 1000 {
			own := sampledWait(0.3)
			peer := sampledWait(0.3 + excess)
			if peer-own > thinnedNoiseNS(peer, looks*periodNS, periodNS) {
				beyond++
			}
		}
		if excess == 0 && beyond > 5 || excess > 0 && beyond < 999 {
			t.Errorf("with an excess of %v, %d of 1,000 pairs are beyond the noise", excess, beyond)
		}
	}
}
