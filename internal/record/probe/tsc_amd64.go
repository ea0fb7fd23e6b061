package probe

const canReadTSC = true

func readTSC() uint64
