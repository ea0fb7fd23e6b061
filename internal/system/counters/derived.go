package counters

import (
	"slices"
	"strings"
)

// derived lists the figures that AMD's profilers compute themselves and that users ask for by name,
// with the hardware counters that each takes up.
var derived = []struct{ names, counters, on string }{
	{"FETCH_SIZE FetchSize", "TCC_EA_RDREQ TCC_EA_RDREQ_32B", "908 90a"},
	{"FETCH_SIZE FetchSize", "TCC_EA_RDREQ TCC_EA_RDREQ_32B TCC_BUBBLE", "942+"},
	{"WRITE_SIZE WriteSize WRITE_REQ_32B MemWrites32B", "TCC_EA_WRREQ TCC_EA_WRREQ_64B", "908+"},
	{"L2CacheHit", "TCC_HIT TCC_MISS", "908 90a"},
	{"GPUBusy", "GRBM_GUI_ACTIVE GRBM_COUNT", "908 90a"},
	{"GPU_UTIL", "GRBM_GUI_ACTIVE GRBM_COUNT", "908+"},
	{"Wavefronts", "SQ_WAVES", "908 90a"},
	{"VALUInsts", "SQ_INSTS_VALU SQ_WAVES", "908 90a"},
	{"SALUInsts", "SQ_INSTS_SALU SQ_WAVES", "908 90a"},
	{"SFetchInsts", "SQ_INSTS_SMEM SQ_WAVES", "908 90a"},
	{"GDSInsts", "SQ_INSTS_GDS SQ_WAVES", "908 90a"},
	{"LDSInsts", "SQ_INSTS_LDS SQ_INSTS_FLAT_LDS_ONLY SQ_WAVES", "908 90a"},
	{"FlatLDSInsts", "SQ_INSTS_FLAT_LDS_ONLY SQ_WAVES", "908 90a"},
	{"FlatVMemInsts", "SQ_INSTS_FLAT SQ_INSTS_FLAT_LDS_ONLY SQ_WAVES", "908 90a"},
	{"VFetchInsts", "SQ_INSTS_VMEM_RD TA_FLAT_READ_WAVEFRONTS SQ_WAVES", "908+"},
	{"VWriteInsts", "SQ_INSTS_VMEM_WR TA_FLAT_WRITE_WAVEFRONTS SQ_WAVES", "908+"},
	{"VALUUtilization", "SQ_THREAD_CYCLES_VALU SQ_ACTIVE_INST_VALU", "908+"},
	{"VALUBusy", "SQ_ACTIVE_INST_VALU GRBM_GUI_ACTIVE", "908+"},
	{"SALUBusy", "SQ_INST_CYCLES_SALU GRBM_GUI_ACTIVE", "908+"},
	{"MemUnitBusy", "TA_TA_BUSY GRBM_GUI_ACTIVE", "908 90a"},
	{"MemUnitStalled", "TCP_TCP_TA_DATA_STALL_CYCLES GRBM_GUI_ACTIVE", "908+"},
	{"WriteUnitStalled", "TCC_EA_WRREQ_STALL GRBM_GUI_ACTIVE", "908 90a"},
	{"ALUStalledByLDS", "SQ_WAIT_INST_LDS SQ_WAVES GRBM_GUI_ACTIVE", "908 90a"},
	{"LDSBankConflict", "SQ_LDS_BANK_CONFLICT GRBM_GUI_ACTIVE", "908+"},
	{"LdsBankConflict", "SQ_LDS_BANK_CONFLICT SQ_LDS_IDX_ACTIVE", "90a+"},
	{"OccupancyPercent", "SQ_WAVE_CYCLES GRBM_GUI_ACTIVE", "90a+"},
	{"MfmaUtil", "SQ_VALU_MFMA_BUSY_CYCLES GRBM_GUI_ACTIVE", "90a+"},
	{
		"MfmaFlops",
		"SQ_INSTS_VALU_MFMA_MOPS_F16 SQ_INSTS_VALU_MFMA_MOPS_BF16 SQ_INSTS_VALU_MFMA_MOPS_F32 SQ_INSTS_VALU_MFMA_MOPS_F64",
		"90a+",
	},
	{"MfmaFlopsF16", "SQ_INSTS_VALU_MFMA_MOPS_F16", "90a+"},
	{"MfmaFlopsBF16", "SQ_INSTS_VALU_MFMA_MOPS_BF16", "90a+"},
	{"MfmaFlopsF32", "SQ_INSTS_VALU_MFMA_MOPS_F32", "90a+"},
	{"MfmaFlopsF64", "SQ_INSTS_VALU_MFMA_MOPS_F64", "90a+"},
}

// partsOf returns the hardware counters behind a derived one, and whether the architecture has it.
// They are nil if no architecture has it.
func partsOf(name, arch string) (parts []string, defined bool) {
	for _, d := range derived {
		if slices.Contains(strings.Fields(d.names), name) {
			parts = strings.Fields(d.counters)
			if among(arch, d.on) {
				return parts, true
			}
		}
	}
	return parts, false
}
