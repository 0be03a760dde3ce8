package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"lacuna/ingest/intake"
	"lacuna/ingest/mqtt"
	"lacuna/ingest/records"
	"lacuna/internal/flagkind"
	"lacuna/server"
	"lacuna/server/httpapi"
	"lacuna/sqlplan"
)

// sourceConfig is the flags of `lacuna serve` for readings that come over MQTT.
type sourceConfig struct {
	broker string
	mqtt   mqtt.Options
}

func defineSourceFlags(flags *flagSet, c *sourceConfig, web *server.Options) {
	usage := "the largest `SIZE` of an HTTP request's body, after decompression too (default " + humanize.IBytes(httpapi.DefaultMaxBody) + ")"
	flags.Func("http-max-body", usage, func(text string) error {
		size, err := humanize.ParseBytes(text)
		if err != nil || size < humanize.KByte || size > humanize.GiByte {
			return errors.New("want a size from 1KB to 1GiB")
		}
		web.MaxBody = int64(size)
		return nil
	})
	flags.StringVar(&c.broker, "mqtt", "", "the `URL` of an MQTT broker to take readings from, such as mqtt://127.0.0.1:1883")
	flags.Func("mqtt-topic", "`STREAM=PATTERN`: topics to store, in which a level {name} fills that column; repeat it, or put commas between several", func(text string) error {
		for each := range strings.SplitSeq(text, ",") {
			route, err := mqtt.ParseRoute(strings.TrimSpace(each))
			if err != nil {
				return err
			}
			c.mqtt.Routes = append(c.mqtt.Routes, route)
		}
		return nil
	})
	flags.Func("mqtt-sparkplug", "a `GROUP` of Sparkplug B edge nodes to store, or + for all; repeat it, or put commas between several", func(text string) error {
		for group := range strings.SplitSeq(text, ",") {
			if group = strings.TrimSpace(group); group != "+" && (group == "" || strings.ContainsAny(group, "/+#")) {
				return errors.New("want a group's ID, which is one level of a topic, or +")
			}
			c.mqtt.SparkplugGroups = append(c.mqtt.SparkplugGroups, group)
		}
		return nil
	})
	flags.Func("mqtt-time", "the `FIELD` of an MQTT message that is its time, if that has neither the time column's name nor a usual one", func(text string) error {
		c.mqtt.Spelling.Time = strings.Split(text, ",")
		return nil
	})
	flags.Func("mqtt-zone", "the `ZONE` of MQTT's times that name none, such as Europe/Berlin or +01:00 (default UTC)", func(text string) (err error) {
		c.mqtt.Spelling.Zone, err = records.LoadZone(text)
		return err
	})
	flags.StringVar(&c.mqtt.ClientID, "mqtt-client-id", "lacuna", "the `NAME` under which the broker keeps messages for this server")
	flags.StringVar(&c.mqtt.Producer, "mqtt-producer", "", "the `PRODUCER` in whose name MQTT's readings are written")
	flagkind.Choice(flags.FlagSet, "mqtt-on-conflict", "for a reading from MQTT that is stored with other values",
		func(word string) { c.mqtt.OnConflict = intake.Conflicts[word] }, "ignore", "replace", "merge")
}

func (c *sourceConfig) check() (err error) {
	if (c.broker == "") != (len(c.mqtt.Routes)+len(c.mqtt.SparkplugGroups) == 0) {
		return usageError{errors.New("--mqtt and --mqtt-topic need each other; --mqtt-sparkplug can stand for --mqtt-topic")}
	}
	if c.broker == "" {
		return nil
	}
	if c.mqtt.Broker, err = mqtt.ParseBroker(c.broker); err != nil {
		return usageError{fmt.Errorf("invalid value for --mqtt: %w", err)}
	}
	return nil
}

// runSources stores what comes over MQTT until ctx ends.
func runSources(ctx context.Context, config serveConfig, engine *sqlplan.Engine, listening *server.Server) {
	options := config.sources.mqtt
	options.Logger, options.Tally = config.server.Logger, listening.MQTTTally()
	options.Session = sqlplan.SessionOptions{User: "lacuna", Database: "lacuna", Trusted: true, Settings: map[string]string{"application_name": "mqtt"}}
	mqtt.Run(ctx, engine, options)
}
