package main

import (
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"
)

// newLogger logs to standard error: for people on a terminal, and as JSON anywhere else.
func newLogger(levelName string) (zerolog.Logger, error) {
	level, err := zerolog.ParseLevel(levelName)
	if err != nil || level < zerolog.DebugLevel || level > zerolog.ErrorLevel {
		return zerolog.Nop(), usageError{fmt.Errorf("invalid log level %q: use debug, info, warn or error", levelName)}
	}
	logger := zerolog.New(os.Stderr)
	if file, err := os.Stderr.Stat(); err == nil && file.Mode()&os.ModeCharDevice != 0 {
		logger = zerolog.New(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly})
	}
	return logger.Level(level).With().Timestamp().Logger(), nil
}
