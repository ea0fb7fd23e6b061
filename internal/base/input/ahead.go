package input

import (
	"fmt"
	"io"
)

// ahead unpacks on another core while the caller parses.
type ahead struct {
	full, free chan *chunk
	quit       chan struct{}
	current    *chunk
}

type chunk struct {
	space, unread []byte
	err           error
}

func readAhead(source io.Reader) *ahead {
	const chunks = 3
	a := &ahead{full: make(chan *chunk, chunks), free: make(chan *chunk, chunks), quit: make(chan struct{})}
	for range chunks {
		a.free <- &chunk{}
	}
	go func() {
		defer close(a.full)
		for {
			select {
			case <-a.quit:
				return
			case c := <-a.free:
				c.fill(source)
				failed := c.err != nil
				a.full <- c
				if failed {
					return
				}
			}
		}
	}()
	return a
}

// fill is io.ReadFull, but keeps a clean end apart from a cut.
func (c *chunk) fill(source io.Reader) {
	// Nothing above this goroutine could recover.
	defer func() {
		if fault := recover(); fault != nil {
			c.unread = nil
			c.err = fmt.Errorf("unpacking failed: %v", fault)
		}
	}()
	if c.space == nil {
		c.space = make([]byte, HeadSize)
	}
	filled := 0
	for filled < len(c.space) && c.err == nil {
		var n int
		n, c.err = source.Read(c.space[filled:])
		filled += n
	}
	c.unread = c.space[:filled]
}

func (a *ahead) Read(p []byte) (int, error) {
	for a.current == nil || len(a.current.unread) == 0 {
		if a.current != nil {
			if a.current.err != nil {
				return 0, a.current.err
			}
			a.free <- a.current
		}
		a.current = <-a.full
	}
	n := copy(p, a.current.unread)
	a.current.unread = a.current.unread[n:]
	return n, nil
}

// stop returns once the source is no longer in use.
func (a *ahead) stop() {
	close(a.quit)
	for open := true; open; {
		_, open = <-a.full
	}
}
