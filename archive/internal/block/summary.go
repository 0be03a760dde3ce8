package block

import (
	"encoding/binary"
	"math"

	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// maxSummaryString is the longest string that a stored summary holds.
const maxSummaryString = 48

// Summary describes one column of some readings or rows.
type Summary struct {
	// Count is the number of values that are not NULL.
	Count, Nulls int64
	// Min and Max are NULL if Count is 0. They order as types.Compare does.
	Min, Max types.Value
	// Sum is the sum of a column of numbers, as a float.
	Sum float64
	// IntSum is the exact sum of a column of integers, unless Overflowed.
	IntSum     int64
	Overflowed bool
}

// Merge adds the values that another summary describes.
func (s *Summary) Merge(other Summary) {
	s.Nulls += other.Nulls
	if other.Count == 0 {
		return
	}
	if s.Count == 0 || types.Compare(other.Min, s.Min) < 0 {
		s.Min = other.Min
	}
	if s.Count == 0 || types.Compare(other.Max, s.Max) > 0 {
		s.Max = other.Max
	}
	sum := s.IntSum + other.IntSum
	s.Overflowed = s.Overflowed || other.Overflowed || (s.IntSum^sum)&(other.IntSum^sum) < 0
	s.Count, s.Sum, s.IntSum = s.Count+other.Count, s.Sum+other.Sum, sum
}

// Summarize describes rows [from, to) of a column.
func Summarize(column *vector.Vector, from, to int) Summary {
	if len(column.Nulls) == 0 {
		return summarizeValues(column, from, to)
	}
	var summary Summary
	for from < to {
		end := from
		for end < to && !column.Nulls[end] {
			end++
		}
		if end > from {
			summary.Merge(summarizeValues(column, from, end))
		}
		for from = end; from < to && column.Nulls[from]; from++ {
			summary.Nulls++
		}
	}
	return summary
}

func summarizeValues(column *vector.Vector, from, to int) Summary {
	switch {
	case from == to:
		return Summary{}
	case len(column.Ints) > 0:
		return SummarizeInts(column.Ints[from:to])
	case len(column.Floats) > 0:
		return SummarizeFloats(column.Floats[from:to])
	}
	summary := Summary{Count: int64(to - from), Min: column.Value(from), Max: column.Value(from)}
	for i := from; i < to; i++ {
		value := column.Value(i)
		if types.Compare(value, summary.Min) < 0 {
			summary.Min = value
		} else if types.Compare(value, summary.Max) > 0 {
			summary.Max = value
		}
		if number, ok := value.Object().(interface{ Float64() float64 }); ok {
			summary.Sum += number.Float64()
		}
	}
	return summary
}

// SummarizeInts describes at least one integer.
func SummarizeInts(values []int64) Summary {
	low, high := bounds(values)
	var sum, overflow int64
	for _, value := range values {
		next := sum + value
		overflow |= (sum ^ next) & (value ^ next)
		sum = next
	}
	summary := Summary{Count: int64(len(values)), Min: types.NewInt(low), Max: types.NewInt(high), IntSum: sum, Sum: float64(sum)}
	if overflow < 0 {
		summary.Overflowed, summary.IntSum, summary.Sum = true, 0, 0
		for _, value := range values {
			summary.Sum += float64(value)
		}
	}
	return summary
}

// SummarizeFloats describes at least one float.
func SummarizeFloats(values []float64) Summary {
	low, high := values[0], values[0]
	var sum float64
	for _, value := range values {
		if value < low {
			low = value
		}
		if value > high {
			high = value
		}
		sum += value
	}
	if math.IsNaN(sum) { // a NaN defeats the plain comparisons
		for _, value := range values {
			if types.CompareFloats(value, low) < 0 {
				low = value
			}
			if types.CompareFloats(value, high) > 0 {
				high = value
			}
		}
	}
	return Summary{Count: int64(len(values)), Min: types.NewFloat(low), Max: types.NewFloat(high), Sum: sum}
}

// AppendSummaries stores a summary of each column but the first, over rows [from, to).
func (e *Encoder) AppendSummaries(dst []byte, rows *vector.Batch, from, to int) []byte {
	dst = AppendCount(dst, len(rows.Cols)-1)
	for _, column := range rows.Cols[1:] {
		e.column = appendSummary(e.column[:0], column, from, to)
		dst = AppendBytes(dst, e.column)
	}
	return dst
}

func appendSummary(dst []byte, column *vector.Vector, from, to int) []byte {
	rep := column.Type.Rep()
	if rep == types.RepObject {
		nulls := 0
		for i := from; i < to; i++ {
			if column.IsNull(i) {
				nulls++
			}
		}
		return AppendCount(dst, nulls)
	}
	summary := Summarize(column, from, to)
	dst = AppendCount(dst, int(summary.Nulls))
	switch {
	case summary.Count == 0:
	case rep == types.RepInt:
		dst = binary.AppendVarint(dst, summary.Min.Int())
		dst = binary.AppendUvarint(dst, uint64(summary.Max.Int()-summary.Min.Int()))
		if summary.Overflowed {
			return appendFloat(append(dst, 1), summary.Sum)
		}
		dst = binary.AppendVarint(append(dst, 0), summary.IntSum)
	case rep == types.RepFloat:
		dst = appendFloat(appendFloat(appendFloat(dst, summary.Min.Float()), summary.Max.Float()), summary.Sum)
	case max(len(summary.Min.Str()), len(summary.Max.Str())) <= maxSummaryString:
		dst = AppendBytes(AppendBytes(dst, []byte(summary.Min.Str())), []byte(summary.Max.Str()))
	}
	return dst
}

func appendFloat(dst []byte, value float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(value))
}

// Read sets the summary to the stored one of a column, not the first, of count rows.
// If it is not complete, only its Count and Nulls were stored.
func (s *Summary) Read(summaries []byte, column int, rep types.Rep, count int) (complete bool) {
	*s = Summary{}
	in := Input{Data: summaries}
	if !in.enterColumn(column) {
		s.Nulls = int64(count)
		return true
	}
	s.Nulls = int64(in.Count(count))
	s.Count = int64(count) - s.Nulls
	switch {
	case len(in.Data) == 0:
		return s.Count == 0
	case rep == types.RepInt:
		low := in.Int()
		s.Min, s.Max = types.NewInt(low), types.NewInt(low+int64(in.Uint()))
		if s.Overflowed = in.Uint() != 0; s.Overflowed {
			s.Sum = math.Float64frombits(in.Word())
		} else {
			s.IntSum = in.Int()
			s.Sum = float64(s.IntSum)
		}
	case rep == types.RepFloat:
		if len(in.Data) < 3*8 {
			return false
		}
		s.Min, s.Max, s.Sum = types.NewFloat(floatAt(in.Data, 0)), types.NewFloat(floatAt(in.Data, 1)), floatAt(in.Data, 2)
	default:
		s.Min = types.NewString(string(in.Bytes()))
		s.Max = types.NewString(string(in.Bytes()))
	}
	return !in.failed
}

func floatAt(words []byte, i int) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(words[8*i:]))
}

// AllKnown reports whether the summaries of a run show that a column has no NULL and no NaN.
func AllKnown(summaries []byte, column int, rep types.Rep) bool {
	in := Input{Data: summaries}
	if !in.enterColumn(column) || len(in.Data) < 2 || in.Data[0] != 0 {
		return false
	}
	return rep != types.RepFloat || len(in.Data) == 1+3*8 && !math.IsNaN(floatAt(in.Data[1:], 2))
}

// enterColumn narrows a run's summaries to that of one column, unless the run is older than the column.
func (in *Input) enterColumn(column int) bool {
	if column > in.Count(len(in.Data)) {
		return false
	}
	for range column - 1 {
		in.Bytes()
	}
	in.Data = in.Bytes()
	return true
}

// MergeStored merges what Read would give, unless that is incomplete or may hold a NaN. It reports whether it did.
func (s *Summary) MergeStored(summaries []byte, column int, rep types.Rep, count int) bool {
	// A long channel has many runs, and most measures are floats with no NULL: a zero, and then three words.
	if in := (Input{Data: summaries}); rep == types.RepFloat && s.Count > 0 && in.enterColumn(column) && len(in.Data) == 25 && in.Data[0] == 0 {
		low, high, sum := floatAt(in.Data[1:], 0), floatAt(in.Data[1:], 1), floatAt(in.Data[1:], 2)
		if math.IsNaN(sum) {
			return false
		}
		if low < s.Min.Float() {
			s.Min = types.NewFloat(low)
		}
		if high > s.Max.Float() {
			s.Max = types.NewFloat(high)
		}
		s.Count, s.Sum = s.Count+int64(count), s.Sum+sum
		return true
	}
	var stored Summary
	complete := stored.Read(summaries, column, rep, count) && !math.IsNaN(stored.Sum)
	if complete {
		s.Merge(stored)
	}
	return complete
}
