package planted

import "slices"

// A job's functions have names from these lists. A name says nothing of whether a cause is planted in it.
var (
	workNames = []string{
		"compute_forces", "update_fluxes", "relax_grid", "advect_tracers", "assemble_matrix", "apply_stencil",
		"push_particles", "build_neighbours", "eval_chemistry", "smooth_level", "trace_rays", "factor_panel",
		"refine_mesh", "sort_cells", "mix_columns", "fit_model", "project_pressure", "deposit_charge", "load_tables",
		"make_geometry", "check_bounds", "rebin_spectra", "interpolate_fields", "collect_statistics",
	}
	exchangeNames = []string{
		"exchange_ghosts", "global_residual", "transpose_pencils", "share_parameters", "sum_energies", "swap_faces",
		"agree_on_step", "migrate_atoms", "dot_product", "merge_counts", "pass_boundary", "sync_state",
	}
	fileNames = []string{"save_fields", "dump_restart", "stream_frames", "log_history", "stage_records"}
)

// The functions that are the same in every job.
const (
	inMain     = "main"
	inStep     = "advance_step"
	inBackward = "backward_pass"
	inCoupler  = "couple_models"
	inDealer   = "deal_tasks"
	inListener = "listen_for_stop"
	inShipper  = "ship_output"
	inServer   = "serve_output"
)

// Functions lists every function that a job may have, apart from main.
func Functions() []string {
	return slices.Concat(workNames, exchangeNames, fileNames,
		[]string{inStep, inBackward, inCoupler, inDealer, inListener, inShipper, inServer})
}
