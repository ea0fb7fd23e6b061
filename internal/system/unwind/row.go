package unwind

// Register numbers, as DWARF has them for x86-64.
const (
	RBP           = 6
	RSP           = 7
	RIP           = 16
	RegisterCount = 17
)

// Registers are a thread's registers, as far as they are known.
type Registers struct {
	values [RegisterCount]uint64
	known  uint32
}

// Set makes a register known.
func (r *Registers) Set(number int, value uint64) {
	r.values[number] = value
	r.known |= 1 << number
}

// Get returns a register.
func (r *Registers) Get(number int) (value uint64, known bool) {
	if number < 0 || number >= RegisterCount {
		return 0, false
	}
	return r.values[number], r.known&(1<<number) != 0
}

// A row says how to get from a function's registers, at one of its addresses, to its caller's.
type row struct {
	cfa       rule                // the stack pointer before the call
	registers [RegisterCount]rule // the zero rule leaves a register as it is
	outermost bool
	signal    bool // the "caller" was interrupted, so its address is no return address
}

// A rule says where the caller's value of a register is. Offsets are from the row's cfa.
type rule struct {
	kind       ruleKind
	register   uint8
	offset     int32
	expression string
}

type ruleKind uint8

// The register rules of DWARF 5, section 6.4.1.
const (
	undefined ruleKind = iota
	sameValue
	savedAtOffset
	isOffset
	inRegister
	savedAtExpression
	isExpression
)

// row returns nil for an address without rules.
func (i *Image) row(address uint64) *row {
	r, known := i.rowAt[address]
	if !known {
		// Most functions have the same few rows.
		if computed, found := i.computeRow(address); found {
			r = i.rows[computed]
			if r == nil {
				r = new(computed)
				i.rows[computed] = r
			}
		}
		i.rowAt[address] = r
	}
	return r
}

func (i *Image) computeRow(address uint64) (r row, found bool) {
	function := i.function(address)
	if function == nil {
		const startCodeSize = 80 // the loader's has no rules
		return row{outermost: true}, i.entry != 0 && address-i.entry < startCodeSize
	}
	r, found = function.rowAt(address)
	if !found {
		i.Malformed++
		return r, false
	}
	r.outermost = r.registers[RIP].kind == undefined
	return r, true
}

func (r *row) frameAddress(own *Registers, stack Memory) (uint64, bool) {
	if r.cfa.kind == isExpression {
		return evaluate(r.cfa.expression, nil, own, stack)
	}
	base, known := own.Get(int(r.cfa.register))
	return base + uint64(r.cfa.offset), known
}

func (r *row) caller(cfa uint64, own *Registers, stack Memory) Registers {
	var caller Registers
	for number := range r.registers {
		if value, known := r.registers[number].apply(number, cfa, own, stack); known {
			caller.Set(number, value)
		}
	}
	if r.registers[RSP].kind == undefined {
		caller.Set(RSP, cfa)
	}
	return caller
}

func (r *rule) apply(number int, cfa uint64, own *Registers, stack Memory) (uint64, bool) {
	switch r.kind {
	case undefined, sameValue:
	case savedAtOffset:
		// After a register is popped, compilers leave its rule pointing below the stack pointer.
		if slot := cfa + uint64(r.offset); slot >= own.values[RSP] || number == RIP {
			return stack.Word(slot)
		}
	case isOffset:
		return cfa + uint64(r.offset), true
	case inRegister:
		return own.Get(int(r.register))
	case savedAtExpression:
		if slot, known := evaluate(r.expression, []uint64{cfa}, own, stack); known {
			return stack.Word(slot)
		}
		return 0, false
	case isExpression:
		return evaluate(r.expression, []uint64{cfa}, own, stack)
	default: // the register keeps its value
	}
	return own.Get(number)
}
