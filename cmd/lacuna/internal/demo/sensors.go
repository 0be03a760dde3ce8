package demo

import (
	"math"
	"math/rand/v2"
	"time"

	"lacuna/internal/types"
)

// Readings are functions of their time alone, so a restart carries on the same
// history. Each incident recurs, so every day's window holds a whole one.

const (
	freezerCount   = 6
	freezerPeriod  = 10 * time.Second
	freezerHistory = 26 * time.Hour
	incidentsEvery = 6 * time.Hour

	// One freezer's door is left open, and it warms past any alarm.
	openFreezer   = 3
	doorOpenFor   = 32 * time.Minute
	warmingPerMin = 0.25 // with the compressor's swing, within the declared max_change

	// Another is silent for long enough that it could have done the same.
	silentFreezer = 5
	silentFor     = 40 * time.Minute

	// All lose a burst of readings in each lossBlock, too short to hide anything.
	lossBlock        = 10 * time.Minute
	longestLossSlots = 6

	meterPeriod  = time.Minute
	meterHistory = 3 * 24 * time.Hour
	// The meter is silent for this long on either side of midnight UTC, when the billing day turns.
	meterSilentFor = 25 * time.Minute

	roomPeriod  = time.Minute
	roomHistory = 26 * time.Hour
	// A room's reading is taken up to this long before it is sent.
	roomJitter = 3 * time.Second
	// The hall loses nothing, the cellar is silent for this long in each hour, and the attic never reports.
	cellarSilentFor = 10 * time.Minute
)

func freezerReadings(slot time.Time) [][]types.Value {
	var rows [][]types.Value
	for freezer := int64(1); freezer <= freezerCount; freezer++ {
		if !freezerLoses(freezer, slot) {
			rows = append(rows, []types.Value{types.NewInt(freezer), types.NewInt(slot.UnixMicro()), types.NewFloat(freezerTemp(freezer, slot))})
		}
	}
	return rows
}

func freezerTemp(freezer int64, slot time.Time) float64 {
	const setPoint, swing, compressorCycle = -20, 0.8, 40 * time.Minute
	temp := setPoint + swing*math.Sin(angle(slot, compressorCycle)+float64(freezer))
	if freezer == openFreezer {
		temp += warmingPerMin * warmedFor(slot).Minutes()
	}
	return math.Round(temp*100) / 100
}

// warmedFor is how far the freezer whose door is left open is into warming, or from having cooled again.
func warmedFor(slot time.Time) time.Duration {
	return max(0, doorOpenFor-(into(slot, incidentsEvery)-incidentsEvery/2).Abs())
}

func freezerLoses(freezer int64, slot time.Time) bool {
	if freezer == openFreezer && warmedFor(slot) > 0 {
		// Its excursions are then the same each day, as the manual shows them.
		return false
	}
	if freezer == silentFreezer && into(slot, incidentsEvery) < silentFor {
		return true
	}
	random := rand.New(rand.NewPCG(uint64(freezer), uint64(slot.Truncate(lossBlock).Unix())))
	start := time.Duration(random.Int64N(int64(lossBlock)))
	length := freezerPeriod * time.Duration(random.IntN(longestLossSlots+1))
	return start <= into(slot, lossBlock) && into(slot, lossBlock) < start+length
}

func meterReadings(slot time.Time) [][]types.Value {
	const day = 24 * time.Hour
	if into(slot.Add(meterSilentFor), day) < 2*meterSilentFor {
		return nil
	}
	// The register is the integral of a load that swings about its mean once a day.
	const meanKW, swingKW = 1.5, 0.6
	installed := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	kwh := meanKW*slot.Sub(installed).Hours() - swingKW*day.Hours()/(2*math.Pi)*math.Sin(angle(slot, day))
	return [][]types.Value{{types.NewInt(slot.UnixMicro()), types.NewObject(types.NewDecimal(int64(kwh*1000), 3))}}
}

func roomReadings(slot time.Time) [][]types.Value {
	const meanPPM, swingPPM = 600, 150
	random := rand.New(rand.NewPCG(0, uint64(slot.Unix())))
	reading := func(room string) []types.Value {
		taken := slot.Add(-time.Duration(random.Int64N(int64(roomJitter)))).Truncate(time.Millisecond)
		co2 := meanPPM + swingPPM*math.Sin(angle(taken, incidentsEvery))
		return []types.Value{types.NewString(room), types.NewInt(taken.UnixMicro()), types.NewInt(int64(co2))}
	}
	rows := [][]types.Value{reading("hall")}
	if into(slot, time.Hour) >= cellarSilentFor {
		rows = append(rows, reading("cellar"))
	}
	return rows
}

// into returns how far t is into a cycle of the given length.
func into(t time.Time, cycle time.Duration) time.Duration { return t.Sub(t.Truncate(cycle)) }

func angle(t time.Time, cycle time.Duration) float64 {
	return 2 * math.Pi * float64(into(t, cycle)) / float64(cycle)
}
