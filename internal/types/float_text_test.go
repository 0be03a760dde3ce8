package types

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestShortDecimalIsTheShortestForm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		digits := random.Int64N(powersOfTen[1+random.IntN(17)])
		if random.IntN(8) == 0 {
			digits = powersOfTen[random.IntN(18)] - random.Int64N(2)
		}
		near, _ := strconv.ParseFloat(strconv.FormatInt(digits, 10)+"e-"+strconv.Itoa(random.IntN(26)), 64)
		for _, f := range []float64{near, 0 - near, math.Nextafter(near, 0), math.Nextafter(near, math.Inf(1))} {
			want := strconv.FormatFloat(f, 'f', -1, 64)
			whole, fraction, _ := strings.Cut(want, ".")
			isShort := len(strings.TrimLeft(whole+fraction, "-0")) <= ShortDigits && len(fraction) < len(exactPowers)
			if got, ok := ShortDecimal(f); ok != isShort || ok && string(got.AppendText(nil)) != want {
				t.Fatalf("%s gives %s, %v", want, got.AppendText(nil), ok)
			}
		}
	}
	for _, f := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64} {
		if _, ok := ShortDecimal(f); ok {
			t.Errorf("%v is short", f)
		}
	}
}

func TestDecade(t *testing.T) {
	for want := -307; want <= 308; want++ {
		if power := math.Pow10(want); Decade(power) != want || Decade(math.Nextafter(power, 0)) != want-1 || Decade(1.5*power) != want {
			t.Errorf("wrong around 1e%d", want)
		}
	}
}

func TestScaledIntegersPrintInFull(t *testing.T) {
	numbers := []int64{math.MaxInt64, math.MinInt64}
	for _, power := range powersOfTen {
		numbers = append(numbers, power-1, power, -power-1)
	}
	for _, n := range numbers {
		if got := string(appendInteger([]byte("x"), n)); got != "x"+strconv.FormatInt(n, 10) {
			t.Errorf("%d prints as %s", n, got)
		}
		for scale := range 24 {
			want := new(big.Rat).SetFrac(big.NewInt(n), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale)
			if got := string(NewDecimal(n, scale).AppendText(nil)); got != want {
				t.Errorf("%s prints as %s", want, got)
			}
		}
	}
}
