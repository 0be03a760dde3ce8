package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"lacuna/internal/spill"
)

const (
	defaultMaxConnections  = 1000
	defaultMaxChannels     = 2_000_000
	defaultLoginTimeout    = 30 * time.Second
	defaultSessionLifetime = 12 * time.Hour
	defaultSlowStatement   = 5 * time.Second
)

func defineLimitFlags(flags *flagSet, config *serveConfig) {
	engine := &config.engine
	flags.IntVar(&engine.MaxSessions, "max-connections", defaultMaxConnections, "the most sessions at once, a `NUMBER` that HTTP requests count towards")
	flags.IntVar(&config.archive.MaxChannels, "max-channels", defaultMaxChannels, "the greatest `NUMBER` of channels in one stream")
	flags.DurationVar(&config.server.LoginTimeout, "login-timeout", defaultLoginTimeout, "the `DURATION` in which a new connection must log in")
	flags.DurationVar(&config.server.SessionLifetime, "session-lifetime", defaultSessionLifetime, "the `DURATION` for which a login to the web page lasts")
	flags.DurationVar(&engine.SlowStatement, "slow-statement", defaultSlowStatement, "log statements that take this `DURATION` or longer; 0 for none")

	flags.Func("memory", "the `SIZE` that the whole server may take, such as 4GB (default: three quarters of the machine's or the cgroup's)", func(size string) (err error) {
		engine.Memory, err = parseMemory(size)
		return err
	})
	config.tempSpace = spill.DefaultLimit
	flags.Func("temp-space", "the `SIZE` that the temporary files of all statements may take (default 32GB)", func(text string) error {
		size, err := humanize.ParseBytes(text)
		if config.tempSpace = int64(size); err != nil || size > humanize.EByte {
			return errors.New("want a size such as 100GB, or 0")
		}
		return nil
	})

	engine.Settings = map[string]string{}
	flags.Func("query-memory", "the `SIZE` that one statement may hold, such as 2GB (default 512MB)", func(size string) error {
		engine.Settings["lacuna.query_memory"] = size
		return nil
	})
	timeout := func(name, setting, usage string) {
		flags.Func(name, usage+" (default: no limit)", func(text string) error {
			limit, err := time.ParseDuration(text)
			if err != nil || limit != 0 && limit < time.Millisecond {
				return errors.New("want a duration such as 500ms, 30s or 1h, or 0")
			}
			engine.Settings[setting] = strconv.FormatInt(limit.Milliseconds(), 10)
			return nil
		})
	}
	timeout("statement-timeout", "statement_timeout", "cancel a statement after this `DURATION`")
	timeout("idle-timeout", "idle_session_timeout", "end a session that is idle for this `DURATION`")
	timeout("idle-in-transaction-timeout", "idle_in_transaction_session_timeout", "end a session that is idle in a transaction for this `DURATION`")
}

// checkAccessAndLimits finds the mistakes that no single flag shows.
func (c *serveConfig) checkAccessAndLimits() error {
	switch {
	case c.engine.MaxSessions < 1 || c.archive.MaxChannels < 1 || c.server.LoginTimeout <= 0:
		return usageError{errors.New("--max-connections, --max-channels and --login-timeout must be above 0")}
	case c.server.SessionLifetime < time.Second:
		return usageError{errors.New("--session-lifetime must be at least 1s")}
	case (c.server.CertFile == "") != (c.server.KeyFile == ""):
		return usageError{errors.New("--tls-cert and --tls-key go together")}
	}
	return nil
}
