//go:build !amd64

package simd

func supported() bool { return false }

// These do nothing here. Their comments are in simd_amd64.go.

func Unpack([]int64, []byte, uint, int64) int                          { return 0 }
func Accumulate([]int64) int                                           { return 0 }
func FromDecimals([]float64, []int64, float64) int                     { return 0 }
func ToDecimals([]int64, []float64, float64) int                       { return 0 }
func Fitting([]int64, uint) int                                        { return 0 }
func Bounds([]int64) (done int, low, high int64)                       { return 0, 0, 0 }
func AddInts(_, _, _ []int64) int                                      { return 0 }
func SubtractInts(_, _, _ []int64) int                                 { return 0 }
func DivideInts(_, _, _ []int64) int                                   { return 0 }
func RemainderInts(_, _, _ []int64) int                                { return 0 }
func AddFloats(_, _, _ []float64) int                                  { return 0 }
func SubtractFloats(_, _, _ []float64) int                             { return 0 }
func MultiplyFloats(_, _, _ []float64) int                             { return 0 }
func DivideFloats(_, _, _ []float64) int                               { return 0 }
func MatchInts([]int32, []int64, int64, Orders) (done, hits int)       { return 0, 0 }
func MatchFloats([]int32, []float64, float64, Orders) (done, hits int) { return 0, 0 }
func MatchBytes([]int32, string, byte, byte) (done, hits int)          { return 0, 0 }
