//go:build !amd64

package probe

const canReadTSC = false

func readTSC() uint64 { return 0 }
