package builtin

import (
	cryptorand "crypto/rand"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/wait"
)

func init() {
	text, name, boolean := types.Text, types.Name, types.Bool
	Define("version", text, func(*Call, []types.Value) (types.Value, error) {
		return types.NewString("PostgreSQL 15.0 (Lacuna) on " + runtime.GOARCH + "-" + runtime.GOOS), nil
	}).AsStable(UsesSession)
	Define("pg_typeof", types.RegType, func(c *Call, _ []types.Value) (types.Value, error) {
		return types.NewInt(int64(c.ArgTypes[0].OID)), nil
	}, types.Any).WithNulls().AsStable(UsesSession).keepsUnknown = true
	Define("pg_sleep", types.Void, sleep, types.Float8).AsVolatile()
	Define("pg_sleep_for", types.Void, func(c *Call, args []types.Value) (types.Value, error) {
		d := args[0].Duration()
		return sleep(c, []types.Value{types.NewFloat((30*float64(d.Months)+float64(d.Days))*86400 + float64(d.Micros)/1e6)})
	}, types.Interval).AsVolatile()
	Define("random", types.Float8, func(*Call, []types.Value) (types.Value, error) {
		return types.NewFloat(rand.Float64()), nil
	}).AsVolatile()
	Define("gen_random_uuid", types.UUID, randomUUID).AsVolatile()

	defineOnSession("current_user", name, func(s Session, _ []types.Value) (types.Value, error) {
		return types.NewString(s.User()), nil
	}).Alias("session_user", "current_role", "user", "getpgusername")
	defineOnSession("current_database", name, func(s Session, _ []types.Value) (types.Value, error) {
		return types.NewString(s.Database()), nil
	}).Alias("current_catalog")
	defineOnSession("pg_backend_pid", types.Int4, func(s Session, _ []types.Value) (types.Value, error) {
		return types.NewInt(int64(s.ProcessID())), nil
	})
	defineOnSession("current_schema", name, currentSchema)
	defineOnSession("current_schemas", types.ArrayOf(name), currentSchemas, boolean)
	defineOnSession("current_setting", text, currentSetting, text, boolean).WithDefaults(types.NewBool(false))
	defineOnSession("set_config", text, setConfig, text, text, boolean).AsVolatile()
	defineOnSession("nextval", types.Int8, sequenceBody(Session.NextValue), types.RegClass).AsVolatile()
	defineOnSession("currval", types.Int8, sequenceBody(Session.CurrentValue), types.RegClass).AsVolatile()
	defineOnSession("setval", types.Int8, func(s Session, args []types.Value) (types.Value, error) {
		return args[1], s.SetValue(uint32(args[0].Int()), args[1].Int(), args[2].Bool())
	}, types.RegClass, types.Int8, boolean).WithDefaults(types.NewBool(true)).AsVolatile()
}

type sessionBody = func(s Session, args []types.Value) (types.Value, error)

func defineOnSession(name string, result types.Type, body sessionBody, args ...types.Type) *Function {
	return Define(name, result, func(c *Call, values []types.Value) (types.Value, error) {
		if c.Env.Session == nil {
			return types.Null, sqlerr.Unsupported("%s() outside a connection", c.Name)
		}
		return body(c.Env.Session, values)
	}, args...).AsStable(UsesSession)
}

func sequenceBody(get func(Session, uint32) (int64, error)) sessionBody {
	return func(s Session, args []types.Value) (types.Value, error) {
		n, err := get(s, uint32(args[0].Int()))
		return types.NewInt(n), err
	}
}

func currentSchema(s Session, _ []types.Value) (types.Value, error) {
	if path := s.SearchPath(); len(path) > 0 {
		return types.NewString(path[0]), nil
	}
	return types.Null, nil
}

func currentSchemas(s Session, args []types.Value) (types.Value, error) {
	var names []types.Value
	path := s.SearchPath()
	if args[0].Bool() && !slices.Contains(path, "pg_catalog") {
		names = append(names, types.NewString("pg_catalog"))
	}
	for _, schema := range path {
		names = append(names, types.NewString(schema))
	}
	return NewList(types.Name, names), nil
}

func currentSetting(s Session, args []types.Value) (types.Value, error) {
	if value, ok := s.Setting(args[0].Str()); ok {
		return types.NewString(value), nil
	}
	if args[1].Bool() {
		return types.Null, nil
	}
	return types.Null, sqlerr.New(sqlerr.UndefinedObject, `unrecognized configuration parameter "%s"`, args[0].Str())
}

func setConfig(s Session, args []types.Value) (types.Value, error) {
	if err := s.Set(args[0].Str(), args[1].Str(), args[2].Bool()); err != nil {
		return types.Null, err
	}
	value, _ := s.Setting(args[0].Str())
	return types.NewString(value), nil
}

func sleep(c *Call, args []types.Value) (types.Value, error) {
	if seconds := args[0].Float(); seconds > 0 && !wait.Sleep(c.Env.Context, time.Duration(min(seconds, math.MaxInt32)*float64(time.Second))) {
		return types.Null, c.Env.Err()
	}
	return types.NewString(""), nil
}

func randomUUID(*Call, []types.Value) (types.Value, error) {
	var id [16]byte
	_, err := cryptorand.Read(id[:])
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4, variant 1
	return types.NewString(string(id[:])), err
}
