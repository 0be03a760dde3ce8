package block

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"lacuna/internal/simd"
)

// Integers are stored as themselves or as differences, whichever spread less. Each
// such term is base + unit*packed + patch, where packed has a fixed width and few
// terms have a patch. So times on a grid take no bits at all, and a patch per gap.
// All arithmetic wraps, which keeps it lossless over the whole range.
const (
	intsPlain = iota
	intsDifferences
)

const (
	// maxPackedWidth is the most bits that one unaligned 8-byte load always covers.
	maxPackedWidth = 56
	// patchBits estimates a patch's cost beyond its magnitude.
	patchBits = 20
)

// appendInts encodes at least one value.
func (e *Encoder) appendInts(dst []byte, values []int64) []byte {
	terms := slices.Grow(e.terms[:0], len(values))[:len(values)]
	e.terms = terms
	for i := 1 + simd.SubtractInts(terms[1:], values[1:], values); i < len(values); i++ {
		terms[i] = values[i] - values[i-1]
	}
	low, high := bounds(values)
	lowStep, highStep := bounds(terms[1:])
	if uint64(highStep-lowStep) < uint64(high-low) {
		dst = binary.AppendVarint(append(dst, intsDifferences), values[0])
		return e.appendTerms(dst, terms[1:], lowStep, highStep)
	}
	copy(terms, values)
	return e.appendTerms(append(dst, intsPlain), terms, low, high)
}

// bounds returns the least and the greatest of the values, or zeros if there are none.
func bounds(values []int64) (low, high int64) {
	done, low, high := simd.Bounds(values)
	if done == 0 && len(values) > 0 {
		low, high = values[0], values[0]
	}
	for _, value := range values[done:] {
		low, high = min(low, value), max(high, value)
	}
	return low, high
}

// appendTerms encodes terms that lie in [low, high], and overwrites them.
func (e *Encoder) appendTerms(dst []byte, terms []int64, low, high int64) []byte {
	e.patches.reset()
	if common, ok := dominant(terms); ok || low == high {
		for i, term := range terms {
			if term != common {
				e.patches.add(i, term-common)
			}
		}
		return e.patches.appendTo(append(binary.AppendVarint(dst, common), 0))
	}
	unit := removeBaseAndUnit(terms, low)
	widest := bits.Len64(uint64(high-low) / unit)
	width := cheapestWidth(terms, widest)
	dst = append(binary.AppendVarint(dst, low), byte(width))
	if width > 0 {
		dst = pack(binary.AppendUvarint(dst, unit), terms, width)
	}
	if width < widest {
		for i, term := range terms {
			if excess := uint64(term) >> width << width; excess != 0 {
				e.patches.add(i, int64(excess*unit))
			}
		}
	}
	return e.patches.appendTo(dst)
}

// dominant returns a likely term, and whether nearly all terms equal it.
func dominant(terms []int64) (int64, bool) {
	common := terms[len(terms)/2]
	if terms[0] == terms[len(terms)-1] {
		common = terms[0]
	}
	allowed := len(terms) / 16
	for _, term := range terms {
		if term != common {
			if allowed--; allowed < 0 {
				return common, false
			}
		}
	}
	return common, true
}

// removeBaseAndUnit subtracts base from terms, not all equal, and divides them by
// their greatest common divisor, which it returns.
func removeBaseAndUnit(terms []int64, base int64) uint64 {
	var unit uint64
	for i := range terms {
		terms[i] -= base
	}
	for i := 0; i < len(terms) && unit != 1; i++ {
		for rest := uint64(terms[i]); rest != 0; {
			unit, rest = rest, unit%rest
		}
	}
	if unit > 1 {
		for i, term := range terms {
			terms[i] = int64(uint64(term) / unit)
		}
	}
	return unit
}

// cheapestWidth weighs wider packing against patches for the terms that don't fit.
func cheapestWidth(terms []int64, widest int) int {
	// Neighbours are mostly of one length, and would each wait for the count that the last has raised.
	var lengths [65][4]int32
	for i, term := range terms {
		lengths[bits.Len64(uint64(term))][i&3]++
	}
	best, bestCost, patchCost := 64, 64*len(terms), 0
	for width := min(widest, 63); width >= 0; width-- {
		longer := &lengths[width+1]
		patchCost += int(longer[0]+longer[1]+longer[2]+longer[3]) * (patchBits + width + 1)
		if cost := width*len(terms) + patchCost; width <= maxPackedWidth && cost < bestCost {
			best, bestCost = width, cost
		}
	}
	return best
}

func pack(dst []byte, terms []int64, width int) []byte {
	end := len(dst) + (len(terms)*width+7)/8
	dst = slices.Grow(dst, end-len(dst)+8)
	mask := ^uint64(0) >> (64 - width)
	var word uint64
	filled := 0
	for _, term := range terms {
		value := uint64(term) & mask
		word |= value << (filled & 63)
		if filled += width; filled >= 64 {
			dst = binary.LittleEndian.AppendUint64(dst, word)
			filled -= 64
			word = value >> (width - filled)
		}
	}
	return binary.LittleEndian.AppendUint64(dst, word)[:end]
}

// patches lists the few terms that need a correction.
type patches struct {
	data        []byte
	count, last int
}

func (p *patches) reset() { *p = patches{data: p.data[:0]} }

func (p *patches) add(index int, patch int64) {
	p.data = binary.AppendVarint(AppendCount(p.data, index-p.last), patch)
	p.count, p.last = p.count+1, index
}

func (p *patches) appendTo(dst []byte) []byte { return append(AppendCount(dst, p.count), p.data...) }

// readInts fills values, of which there is at least one.
func readInts(in *Input, values []int64) {
	if in.Count(intsDifferences) == intsPlain {
		readTerms(in, values)
		return
	}
	values[0] = in.Int()
	readTerms(in, values[1:])
	done := max(simd.Accumulate(values), 1)
	sum := values[done-1]
	for i := done; i < len(values); i++ {
		sum += values[i]
		values[i] = sum
	}
}

func readTerms(in *Input, terms []int64) {
	base, width := in.Int(), in.Count(64)
	if width == 0 {
		fill(terms, base)
	} else {
		unit := int64(in.Uint())
		packed := in.Data
		if in.Take((len(terms)*width + 7) / 8); in.failed || (width > maxPackedWidth && width != 64) {
			in.Fail()
			return
		}
		if unit == 1 {
			unpack(terms, packed, uint(width), base)
		} else {
			unpack(terms, packed, uint(width), 0)
			for i, term := range terms {
				terms[i] = base + unit*term
			}
		}
	}
	index := 0
	for range in.Count(len(terms)) {
		index += in.Count(len(terms) - 1 - index)
		terms[index] += in.Int()
	}
}

// unpack may load any byte within packed's capacity, but uses only the bits of the terms.
func unpack(terms []int64, packed []byte, width uint, base int64) {
	done := simd.Unpack(terms, packed[:cap(packed)], width, base)
	terms = terms[done:]
	mask, bit := ^uint64(0)>>(64-width), uint(done)*width
	if width <= maxPackedWidth/4 {
		shift := width & 63
		for len(terms) >= 4 && int(bit>>3)+8 <= len(packed) {
			word := binary.LittleEndian.Uint64(packed[bit>>3:]) >> (bit & 7)
			terms[0] = base + int64(word&mask)
			word >>= shift
			terms[1] = base + int64(word&mask)
			word >>= shift
			terms[2] = base + int64(word&mask)
			word >>= shift
			terms[3] = base + int64(word&mask)
			terms, bit = terms[4:], bit+4*width
		}
	}
	for i := range terms {
		var word uint64
		if rest := packed[bit>>3:]; len(rest) >= 8 {
			word = binary.LittleEndian.Uint64(rest)
		} else {
			for j, b := range rest {
				word |= uint64(b) << (8 * j)
			}
		}
		terms[i] = base + int64(word>>(bit&7)&mask)
		bit += width
	}
}
