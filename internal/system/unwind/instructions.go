package unwind

// The call frame instructions of DWARF 5, section 6.4.2. The first three keep an operand in their six low bits.
const (
	cfaAdvance         = 0x40
	cfaOffset          = 0x80
	cfaRestore         = 0xc0
	cfaNop             = 0x00
	cfaAdvance1        = 0x02
	cfaAdvance2        = 0x03
	cfaAdvance4        = 0x04
	cfaOffsetExtended  = 0x05
	cfaRestoreExtended = 0x06
	cfaUndefined       = 0x07
	cfaSameValue       = 0x08
	cfaRegister        = 0x09
	cfaRemember        = 0x0a
	cfaRecall          = 0x0b
	cfaDefine          = 0x0c
	cfaDefineRegister  = 0x0d
	cfaDefineOffset    = 0x0e
	cfaDefineByCode    = 0x0f
	cfaExpression      = 0x10
	cfaOffsetSigned    = 0x11
	cfaDefineSigned    = 0x12
	cfaDefineOffsetSF  = 0x13
	cfaValue           = 0x14
	cfaValueSigned     = 0x15
	cfaValueExpression = 0x16
	cfaArgumentsSize   = 0x2e // GNU's, and of no use here
)

// A builder follows a function's instructions, each of which changes the row or moves on to a later address.
type builder struct {
	cursor
	common     *common
	address    uint64
	row        row
	remembered []row
}

// rowAt fails at an instruction that is unknown or cut short.
func (f *function) rowAt(address uint64) (_ row, ok bool) {
	b := f.builder()
	for b.rest != "" && b.address <= address && !b.isBad {
		b.step()
	}
	return b.row, !b.isBad
}

func (f *function) builder() builder {
	return builder{cursor: cursor{rest: f.instructions}, common: f.common, address: f.start, row: f.common.initial}
}

func (b *builder) step() {
	switch op := b.byte(); op &^ 0x3f {
	case cfaAdvance:
		b.address += uint64(op&0x3f) * b.common.codeFactor
	case cfaOffset:
		b.set(uint64(op&0x3f), rule{kind: savedAtOffset, offset: b.factored(false)})
	case cfaRestore:
		b.restore(uint64(op & 0x3f))
	default:
		b.follow(op)
	}
}

func (b *builder) follow(op byte) {
	const mostRemembered = 64
	switch op {
	case cfaNop:
	case cfaArgumentsSize:
		b.unsigned()
	case cfaAdvance1, cfaAdvance2, cfaAdvance4:
		b.address += b.fixed(1<<(op-cfaAdvance1), false) * b.common.codeFactor
	case cfaOffsetExtended, cfaOffsetSigned:
		b.set(b.unsigned(), rule{kind: savedAtOffset, offset: b.factored(op == cfaOffsetSigned)})
	case cfaValue, cfaValueSigned:
		b.set(b.unsigned(), rule{kind: isOffset, offset: b.factored(op == cfaValueSigned)})
	case cfaRestoreExtended:
		b.restore(b.unsigned())
	case cfaUndefined:
		b.set(b.unsigned(), rule{})
	case cfaSameValue:
		b.set(b.unsigned(), rule{kind: sameValue})
	case cfaRegister:
		b.set(b.unsigned(), rule{kind: inRegister, register: b.register()})
	case cfaExpression:
		b.set(b.unsigned(), rule{kind: savedAtExpression, expression: b.block()})
	case cfaValueExpression:
		b.set(b.unsigned(), rule{kind: isExpression, expression: b.block()})
	case cfaDefine:
		b.row.cfa = rule{register: b.register(), offset: int32(b.unsigned())}
	case cfaDefineSigned:
		b.row.cfa = rule{register: b.register(), offset: b.factored(true)}
	case cfaDefineRegister:
		b.row.cfa = rule{register: b.register(), offset: b.row.cfa.offset}
	case cfaDefineOffset:
		b.row.cfa.offset = int32(b.unsigned())
	case cfaDefineOffsetSF:
		b.row.cfa.offset = b.factored(true)
	case cfaDefineByCode:
		b.row.cfa.kind = isExpression
		b.row.cfa.expression = b.block()
	case cfaRemember:
		b.remembered = append(b.remembered, b.row)
		b.isBad = len(b.remembered) > mostRemembered
	case cfaRecall:
		last := len(b.remembered) - 1
		b.isBad = last < 0
		if !b.isBad {
			b.row = b.remembered[last]
			b.remembered = b.remembered[:last]
		}
	default:
		b.isBad = true
	}
}

func (b *builder) factored(signed bool) int32 { return int32(b.leb128(signed) * b.common.dataFactor) }

func (b *builder) register() uint8 { return uint8(min(b.unsigned(), RegisterCount)) }

// set ignores the vector registers, which lead to no caller.
func (b *builder) set(register uint64, to rule) {
	if register < RegisterCount {
		b.row.registers[register] = to
	}
}

func (b *builder) restore(register uint64) {
	if register < RegisterCount {
		b.row.registers[register] = b.common.initial.registers[register]
	}
}
