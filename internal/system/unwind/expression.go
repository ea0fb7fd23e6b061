package unwind

// The operations of DWARF 5, section 2.5.1, that rules use: in PLTs, signal frames, realigned stacks and OpenSSL.
const (
	opDeref      = 0x06
	opConst1u    = 0x08
	opConst8s    = 0x0f
	opConstu     = 0x10
	opConsts     = 0x11
	opDrop       = 0x13
	opAnd        = 0x1a
	opMinus      = 0x1c
	opMul        = 0x1e
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opGe         = 0x2a
	opLit0       = 0x30
	opLit31      = 0x4f
	opBreg0      = 0x70
	opBreg31     = 0x8f
)

// evaluate runs an expression on the given values. It fails at an unknown operation, register or word.
func evaluate(code string, values []uint64, registers *Registers, stack Memory) (uint64, bool) {
	for ok := true; code != ""; {
		op := code[0]
		top := len(values) - 1
		code = code[1:]
		var operand uint64
		switch {
		case op >= opLit0 && op <= opLit31:
			values = append(values, uint64(op-opLit0))
		case op >= opBreg0 && op <= opBreg31:
			base, known := registers.Get(int(op - opBreg0))
			operand, code = leb128(code, true)
			values = append(values, base+operand)
			ok = known
		case op >= opConst1u && op <= opConst8s:
			operand, code = fixed(code, 1<<((op-opConst1u)/2), op%2 == 1)
			values = append(values, operand)
		case op == opConstu || op == opConsts:
			operand, code = leb128(code, op == opConsts)
			values = append(values, operand)
		case top < 0:
			ok = false
		case op == opDeref:
			values[top], ok = stack.Word(values[top])
		case op == opDrop:
			values = values[:top]
		case op == opPlusUconst:
			operand, code = leb128(code, false)
			values[top] += operand
		case top < 1:
			ok = false
		default:
			values[top-1], ok = combine(op, values[top-1], values[top])
			values = values[:top]
		}
		if !ok {
			return 0, false
		}
	}
	if len(values) == 0 {
		return 0, false
	}
	return values[len(values)-1], true
}

func combine(op byte, a, b uint64) (uint64, bool) {
	switch op {
	case opAnd:
		return a & b, true
	case opMinus:
		return a - b, true
	case opMul:
		return a * b, true
	case opPlus:
		return a + b, true
	case opShl:
		return a << b, true
	case opGe:
		if int64(a) >= int64(b) {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

func leb128(code string, signed bool) (value uint64, rest string) {
	for i := 0; i < len(code) && i < 10; i++ {
		value |= uint64(code[i]&0x7f) << (7 * i)
		if code[i] < 0x80 {
			return extend(value, 7*(i+1), signed), code[i+1:]
		}
	}
	return 0, ""
}

func fixed(code string, size int, signed bool) (value uint64, rest string) {
	size = min(size, len(code))
	for i := range size {
		value |= uint64(code[i]) << (8 * i)
	}
	return extend(value, 8*size, signed), code[size:]
}

func extend(value uint64, bits int, signed bool) uint64 {
	if !signed || bits >= 64 {
		return value
	}
	return uint64(int64(value<<(64-bits)) >> (64 - bits))
}
