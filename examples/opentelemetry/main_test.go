package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/examples/internal/program"
)

func TestMain(m *testing.M) { program.Main(m, main) }

func TestTheExporterGetsTheMetrics(t *testing.T) {
	var export struct {
		ScopeMetrics []struct {
			Metrics []struct {
				Name string
				Data struct {
					DataPoints []struct{ Value, Count float64 }
				}
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(program.Start(t, program.Redis(t), program.Options{}).Wait(0)), &export))
	values := make(map[string][]float64)
	for _, scope := range export.ScopeMetrics {
		for _, m := range scope.Metrics {
			for _, point := range m.Data.DataPoints {
				values[m.Name] = append(values[m.Name], point.Value+point.Count)
			}
		}
	}
	assert.Equal(t, []float64{3}, values["hitring_stored_hits"])
	assert.Equal(t, []float64{5}, values["hitring_decision_duration_seconds"])
	assert.Subset(t, values["hitring_decisions_total"], []float64{3, 2})
}
