package rundir

import (
	"math/bits"
)

// thinTelemetry keeps the first and the last point, and one in each bucket of time between them. That of the rank is
// the one with the most memory, so that no peak is lost. Its times and bytes are sums, which stay right.
func (t *thinner) thinTelemetry(bytes int64) ([]byte, error) {
	var out []byte
	usage := &pointThinner{}
	node := &pointThinner{}
	if points := t.bytes[usageBlock] + t.bytes[nodeBlock]; points > bytes {
		count := bytes * max(t.blocks[usageBlock], t.blocks[nodeBlock]) / points
		usage.widthLog = bits.Len64(t.now.ElapsedNS / uint64(max(1, count)))
		node.widthLog = usage.widthLog
	}
	err := scanSpans(t.source, t.log.index.telemetry, func(b block) {
		n := &numbers{rest: b.payload}
		switch b.kind {
		case machineBlock:
			out = appendBlock(out, b.kind, b.payload)
		case usageBlock:
			point := n.usage(nil)
			out = usage.add(out, b, point.UnixNS, point.ResidentBytes)
		case nodeBlock:
			out = node.add(out, b, n.known(), 0)
		default:
		}
	})
	return node.finish(usage.finish(out)), err
}

type pointThinner struct {
	widthLog int
	bucket   int64
	// best is the block to keep of the bucket so far, and last a later one.
	best, last []byte
	bestValue  int64
	hasFirst   bool
}

func (p *pointThinner) add(out []byte, b block, unixNS, value int64) []byte {
	if !p.hasFirst {
		p.hasFirst = true
		return appendBlock(out, b.kind, b.payload)
	}
	if bucket := unixNS >> p.widthLog; bucket != p.bucket || len(p.best) == 0 {
		out = append(out, p.best...)
		p.bucket = bucket
	} else if value <= p.bestValue {
		p.last = appendBlock(p.last[:0], b.kind, b.payload)
		return out
	}
	p.best = appendBlock(p.best[:0], b.kind, b.payload)
	p.bestValue = value
	p.last = p.last[:0]
	return out
}

func (p *pointThinner) finish(out []byte) []byte { return append(append(out, p.best...), p.last...) }
