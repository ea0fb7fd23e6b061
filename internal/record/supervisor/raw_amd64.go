package supervisor

import "syscall"

// raw makes a system call and takes no stack, of which code without the runtime has little.
//
//go:noescape
func raw(call, a, b, c, d uintptr) (result uintptr, errno syscall.Errno)
