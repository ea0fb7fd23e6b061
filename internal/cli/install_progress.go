package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rankprof/rankprof/internal/base/words"
)

// installProgress draws a bar on a terminal. Elsewhere it writes a line now and then, for a build's log.
type installProgress struct {
	live, drawn bool
	last        time.Time
}

func (p *installProgress) clear() {
	if p.drawn {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	p.drawn = false
}

func (p *installProgress) Say(format string, args ...any) {
	p.clear()
	p.last = time.Now()
	fmt.Fprintln(os.Stderr, "rankprof:", words.Printable(fmt.Sprintf(format, args...)))
}

func (p *installProgress) Transferred(done, total int64) {
	const width = 30
	if since := time.Since(p.last); p.drawn && since < 100*time.Millisecond || !p.live && since < 10*time.Second {
		return
	}
	text := words.Bytes(done)
	bar := ""
	if total > 0 {
		text += " of " + words.Bytes(total)
		bar = fmt.Sprintf("[%-*s] ", width, strings.Repeat("#", int(min(done, total)*width/total)))
	}
	if !p.live {
		p.Say("%s", text)
		return
	}
	p.drawn = true
	p.last = time.Now()
	fmt.Fprint(os.Stderr, "\r\x1b[K", bar, text)
}
