package kernelname

import "testing"

func TestShortNames(t *testing.T) {
	for full, want := range map[string]string{
		"mat_mult(float*, unsigned long) [clone .kd]": "mat_mult",
		"_Z5scalePfi.kd":                     "scale",
		"triton_poi_fused_add_0.kd":          "triton_poi_fused_add_0",
		"scale(float*) (.kd)":                "scale",
		"Memcpy HtoD (Pinned -> Device)":     "Memcpy HtoD (Pinned -> Device)",
		"(unnamed)":                          "(unnamed)",
		"void (anonymous namespace)::f(int)": "f",
		"Cijk_Ailk_Bljk_BBS_BH_Bias_UserArgs_MT256x128x64_MI16x16x1_SN":               "Cijk_Ailk_Bljk_BBS_MT256x128x64",
		"std::enable_if<(((8)>(0))), void>::type lib::norm<c10::Half, 8>(c10::Half*)": "norm<Half, 8>",
		"void at::each<4, at::BinaryFunctor<float, float, at::MulFunctor<float> >, " +
			"std::array<char*> >(i)": "each<MulFunctor>",
		"void Kokkos::Impl::launch<Kokkos::Impl::ParallelFor<MD::PairForce<Kokkos::HIP>, " +
			"Kokkos::RangePolicy<Kokkos::HIP> > >()": "launch<PairForce>",
	} {
		if got := Short(full); got != want {
			t.Errorf("%s is shortened to %s, want %s", full, got, want)
		}
	}
}
