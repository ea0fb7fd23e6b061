//go:build !amd64

package supervisor

import "syscall"

//go:nosplit
//go:norace
func raw(call, a, b, c, d uintptr) (uintptr, syscall.Errno) {
	result, _, errno := syscall.RawSyscall6(call, a, b, c, d, 0, 0)
	return result, errno
}
