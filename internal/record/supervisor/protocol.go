package supervisor

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"syscall"
	"time"
)

// A request goes from the recorder to the supervisor. Each shows that the recorder is still at work.
type request struct {
	Kind     requestKind
	Text     string
	Command  Command
	Ending   Ending
	Will     Will
	Patience time.Duration // until the next, if longer than usual
}

type requestKind int

const (
	expecting       requestKind = iota // nothing but more time
	saying                             // Text on stderr
	holding                            // the file that Text names; answered by held
	bequeathing                        // Will
	starting                           // Command; answered by started, and later by ended
	releasingStderr                    // since the program has closed it
	becoming                           // Command
	exiting                            // as in Ending
)

// A report goes from the supervisor to the recorder.
type report struct {
	Kind     reportKind
	Greeting greeting
	Path     string
	Problem  string
	PID      int // 0 if the program could not be started
	Ending   Ending
	Signal   syscall.Signal
}

type reportKind int

const (
	greeted     reportKind = iota // Greeting, which comes first
	held                          // under Path, or else Problem
	started                       // as PID
	ended                         // as in Ending
	interrupted                   // by Signal
	stopping                      // because the program has stopped
	continued
)

type greeting struct {
	StderrIsTerminal bool
	// StderrPipe is empty if stderr is neither a pipe nor a socket.
	StderrPipe     string
	StderrIsStdout bool
	Legacy         *Legacy
}

// Will is what a recorder has begun, and another must finish if it dies.
type Will struct {
	// RunFolder lacks its outcome.
	RunFolder string
	// Log is a rank's, and is still open. The rest describes that rank.
	Log, SharedMemory string
	MaxSize           int64
	StartTicks        uint64
	StartUnixNS       int64
}

// Legacy is what a recorder's successor is given, once the program has ended.
type Legacy struct {
	Will
	Ending Ending
	Cause  string // of the first recorder's death
}

// Messages are gobs, which keep arguments that are not UTF-8. Each follows its size, so that the supervisor
// never waits for the rest of one.
const sizeBytes = 4

type encoder struct {
	buffer bytes.Buffer
	gobs   *gob.Encoder
}

// encode returns bytes that are valid until the next call.
func (e *encoder) encode(message any) []byte {
	if e.gobs == nil {
		e.gobs = gob.NewEncoder(&e.buffer)
	}
	e.buffer.Reset()
	e.buffer.Write(make([]byte, sizeBytes))
	_ = e.gobs.Encode(message) // of plain structs
	frame := e.buffer.Bytes()
	binary.NativeEndian.PutUint32(frame, uint32(len(frame)-sizeBytes))
	return frame
}

type decoder struct {
	received []byte
	whole    bytes.Buffer
	gobs     *gob.Decoder
}

// decode reports false if no whole message has been received.
func (d *decoder) decode(message any) bool {
	if len(d.received) < sizeBytes {
		return false
	}
	end := sizeBytes + int(binary.NativeEndian.Uint32(d.received))
	if len(d.received) < end {
		return false
	}
	if d.gobs == nil {
		d.gobs = gob.NewDecoder(&d.whole)
	}
	d.whole.Write(d.received[sizeBytes:end])
	d.received = d.received[end:]
	return d.gobs.Decode(message) == nil
}
