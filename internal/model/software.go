package model

// LoadedLibrary is a shared library that one of a rank's processes loaded. Run folders store it with these keys.
type LoadedLibrary struct {
	// Path has its links resolved, so it mostly ends in the library's version.
	Path    string `json:"path"`
	BuildID string `json:"build_id,omitempty"`
	// Bytes is the file's size, which has to tell builds apart where there is no id.
	Bytes int64 `json:"bytes,omitempty"`
	// ROCm is the release that one of ROCm's libraries belongs to.
	ROCm string `json:"rocm,omitempty"`
}

// The keys of Profile.Versions.
const (
	ROCmVersion = "ROCm"
	HIPVersion  = "HIP"
	RCCLVersion = "RCCL" // or NCCL's
)
