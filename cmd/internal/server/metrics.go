package server

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// metricSet collects the samples of one scrape, by metric name.
type metricSet map[string]*dto.MetricFamily

// addSample adds a sample to the metric name, which is a counter if it ends in "_total" and otherwise a gauge.
// labels alternates names and values.
func (set metricSet) addSample(name, help string, value float64, labels ...string) {
	sample, kind := &dto.Metric{Gauge: &dto.Gauge{Value: &value}}, dto.MetricType_GAUGE
	if strings.HasSuffix(name, "_total") {
		sample, kind = &dto.Metric{Counter: &dto.Counter{Value: &value}}, dto.MetricType_COUNTER
	}
	for pair := range slices.Chunk(labels, 2) {
		sample.Label = append(sample.Label, &dto.LabelPair{Name: &pair[0], Value: new(strings.ToValidUTF8(pair[1], "\ufffd"))})
	}
	if set[name] == nil {
		set[name] = &dto.MetricFamily{Name: &name, Help: &help, Type: &kind}
	}
	set[name].Metric = append(set[name].Metric, sample)
}

func (set metricSet) addRunStats(stats runs.Stats) {
	set.addSample("ruflo_runs_active", "Runs that this server is executing. Queued and suspended runs do not count.", float64(stats.Active))
	for key, count := range stats.Started {
		set.addSample("ruflo_runs_started_total", "Runs that this server started.", count, "flow", key[0], "trigger", key[1])
	}
	for key, count := range stats.Ended {
		labels := []string{"flow", key[0], "status", key[1]}
		set.addSample("ruflo_runs_ended_total", "Runs that reached a final status in this server.", count, labels...)
		set.addSample("ruflo_run_seconds_total", "The total duration of the runs that ended in this server.", stats.Seconds[key], labels...)
	}
}

func (s *Server) getMetrics(w http.ResponseWriter, r *http.Request) error {
	set := metricSet{}
	set.addRunStats(s.manager.Stats())
	for _, entry := range s.registry.ListFlows() {
		flow, err := s.getFlowHealth(entry)
		if err != nil {
			return err
		}
		addSample := func(name, help string, value int64) { set.addSample(name, help, float64(value), "flow", flow.Name) }
		addSample("ruflo_flow_broken", "1 if the flow does not evaluate or its last slot did not start.", int64(min(1, len(flow.Error))))
		if !flow.NextRun.IsZero() {
			addSample("ruflo_schedule_next_timestamp_seconds", "The schedule's next slot.", flow.NextRun.Unix())
			addSample("ruflo_schedule_missed_total", "Slots that passed without a run.", int64(flow.Missed.Count))
		}
		successes, err := s.Service.List(r.Context(), backend.Filter{Flow: flow.Name, Status: engine.Success, Limit: 1})
		if err != nil {
			return err
		}
		if len(successes) > 0 {
			addSample("ruflo_flow_last_success_timestamp_seconds", "When the flow's newest successful run ended.", successes[0].Updated.Unix())
		}
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if _, err := expfmt.MetricFamilyToText(&text, set[name]); err != nil {
			return err
		}
	}
	return newStaticHandler("text/plain; version=0.0.4; charset=utf-8", text.String())(w, r)
}
