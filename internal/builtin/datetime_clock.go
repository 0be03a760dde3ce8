package builtin

import (
	"time"

	"lacuna/internal/types"
)

func init() {
	Define("now", types.TimestampTZ, func(c *Call, _ []types.Value) (types.Value, error) {
		return types.NewInt(c.Env.TransactionStart.UnixMicro()), nil
	}).AsStable(UsesStyle|UsesClock).Alias("transaction_timestamp", "current_timestamp")
	Define("statement_timestamp", types.TimestampTZ, func(c *Call, _ []types.Value) (types.Value, error) {
		return types.NewInt(c.Env.StatementStart.UnixMicro()), nil
	}).AsStable(UsesStyle | UsesClock)
	Define("clock_timestamp", types.TimestampTZ, func(*Call, []types.Value) (types.Value, error) {
		return types.NewInt(time.Now().UnixMicro()), nil
	}).AsVolatile()
	Define("timeofday", types.Text, func(c *Call, _ []types.Value) (types.Value, error) {
		return types.NewString(time.Now().In(c.Env.Style.Location()).Format("Mon Jan 02 15:04:05.000000 2006 MST")), nil
	}).AsVolatile()
	Define("localtimestamp", types.Timestamp, func(c *Call, _ []types.Value) (types.Value, error) {
		return types.NewInt(timeNowLocal(c)), nil
	}).AsStable(UsesStyle | UsesClock)
	Define("current_date", types.Date, func(c *Call, _ []types.Value) (types.Value, error) {
		return types.NewInt(timestampToDate(timeNowLocal(c))), nil
	}).AsStable(UsesStyle | UsesClock)
	Define("localtime", types.Time, func(c *Call, _ []types.Value) (types.Value, error) {
		return timeOfDayResult(timeNowLocal(c))
	}).AsStable(UsesStyle | UsesClock)
}

func timeNowLocal(c *Call) int64 {
	return types.ToLocal(c.Env.TransactionStart.UnixMicro(), c.Env.Style.Location())
}
