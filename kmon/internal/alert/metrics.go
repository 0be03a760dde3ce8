package alert

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/sqlplan"
)

var (
	instancesDesc = prometheus.NewDesc("lacuna_alert_instances", "Open instances of each alert, by state, on the node that sends alerts.", []string{"alert", "state"}, nil)
	queuedDesc    = prometheus.NewDesc("lacuna_alert_messages_queued", "Messages that wait for a receiver.", []string{"receiver"}, nil)
	silentDesc    = prometheus.NewDesc("lacuna_silent_channels", "Channels of a stream that are expected, and whose next reading is overdue.", []string{"schema", "stream"}, nil)
)

// silenceShare is the part of one processor that counting silent channels may take: one in so many.
const silenceShare = 50

type metrics struct {
	failures, dropped *prometheus.CounterVec

	silenceMu sync.Mutex // guards the last count of silent channels, and when it may be made again
	silent    []prometheus.Metric
	recount   time.Time
}

func newMetrics() metrics {
	counter := func(name, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"receiver"})
	}
	return metrics{
		failures: counter("lacuna_alert_deliveries_failed_total", "Requests to a receiver that failed."),
		dropped:  counter("lacuna_alert_messages_dropped_total", "Messages that a full queue gave up."),
	}
}

// Describe implements prometheus.Collector.
func (s *Service) Describe(out chan<- *prometheus.Desc) {
	out <- instancesDesc
	out <- queuedDesc
	out <- silentDesc
	s.failures.Describe(out)
	s.dropped.Describe(out)
}

// Collect implements prometheus.Collector.
func (s *Service) Collect(out chan<- prometheus.Metric) {
	// While one alert takes another's name, both may have it.
	counts := map[[2]string]int{}
	for _, status := range s.statuses() {
		for state, count := range status.counts {
			counts[[2]string{status.name, string(state)}] += count
		}
	}
	for labels, count := range counts {
		out <- prometheus.MustNewConstMetric(instancesDesc, prometheus.GaugeValue, float64(count), labels[:]...)
	}
	snapshot := s.engine.Archive().Stored()
	defer snapshot.Release()
	outboxes := s.outboxes()
	for _, receiver := range sqlplan.Receivers(snapshot) {
		queued := 0
		if o := outboxes[receiver.ID]; o != nil {
			queued, _ = o.state()
		}
		out <- prometheus.MustNewConstMetric(queuedDesc, prometheus.GaugeValue, float64(queued), receiver.Name)
		s.failures.WithLabelValues(receiver.Name)
		s.dropped.WithLabelValues(receiver.Name)
	}
	s.failures.Collect(out)
	s.dropped.Collect(out)
	for _, metric := range s.silentChannels(snapshot) {
		out <- metric
	}
}

func (s *Service) silentChannels(snapshot archive.Snapshot) []prometheus.Metric {
	s.silenceMu.Lock()
	defer s.silenceMu.Unlock()
	now := time.Now()
	if now.Before(s.recount) {
		return s.silent
	}
	_, slots := s.engine.Archive().Slot()
	s.silent = nil
	for _, stream := range snapshot.Relations() {
		if stream.Stream == nil || stream.Schema == catalog.HiddenSchema {
			continue
		}
		// A stream that can't be read has no count, which is better than a wrong one.
		if count, err := countSilent(snapshot, stream, stream.ToStored(now.UnixMicro()), slots > 1); err == nil {
			s.silent = append(s.silent, prometheus.MustNewConstMetric(silentDesc, prometheus.GaugeValue, float64(count), stream.Schema, stream.Name))
		}
	}
	s.recount = now.Add(silenceShare * time.Since(now))
	return s.silent
}

// countSilent leaves out, on a node of a cluster, the channels of which it holds no reading.
func countSilent(snapshot archive.Snapshot, stream *catalog.Relation, now int64, shared bool) (count int, _ error) {
	for _, channel := range snapshot.Channels(stream) {
		silent, last, err := archive.IsSilent(snapshot, stream, channel.ID, now)
		if err != nil {
			return 0, err
		}
		if silent && (last != catalog.Always || !shared) {
			count++
		}
	}
	return count, nil
}
