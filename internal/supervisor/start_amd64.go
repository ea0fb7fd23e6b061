//go:build !cgo

package supervisor

// noted is filled by start_amd64.s.
var noted startState

func stateAtStart() startState { return noted }
