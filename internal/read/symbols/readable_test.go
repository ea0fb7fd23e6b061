package symbols

import "testing"

func TestReadable(t *testing.T) {
	for symbol, want := range map[string]string{
		"_ZN9LAMMPS_NS9PairLJCut7computeEii": "LAMMPS_NS::PairLJCut::compute",
		"_ZN4mesh6refineEv.cold":             "mesh::refine",
		"_Z5scaleIdEvPT_i._omp_fn.0":         "scale<double>",
		"solve.constprop.0.isra.0":           "solve",
		"solve.omp_outlined_debug__":         "solve",
		".omp_outlined.":                     ".omp_outlined.",
		"__ocean_model_MOD_advect":           "ocean_model::advect",
		"_QMocean_modelPadvect":              "ocean_model::advect",
		"_QPtime_step":                       "time_step",
		"ocean_model_mp_advect_":             "ocean_model::advect",
		"advect$ocean_model_":                "ocean_model::advect",
		"dgemm_":                             "dgemm",
		"MAIN__":                             "MAIN",
		"PMPI_Allreduce":                     "MPI_Allreduce",
		"_start":                             "_start",
		"_Z9cut":                             "_Z9cut",
		"_ZN2at6native4add_ERNS_6TensorE":    "at::native::add_",
		"_ZN7physics4nameB5cxx11Ev":          "physics::name",
		"_ZNSt6vectorIiSaIiEE9push_backERKi": "std::vector<int, std::allocator<int> >::push_back",
		"__memmove_avx_unaligned_erms":       "__memmove_avx_unaligned_erms",
	} {
		if got := readable(symbol); got != want {
			t.Errorf("%s reads as %q, want %q", symbol, got, want)
		}
	}
}
