package metrics

import (
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/stretchr/testify/require"
)

func TestAScrapeOutlastsAHungDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := make(chan int, 1)
		collect := behindDisk("storage", func(s scrape) { put(s, hostedPartitions, <-disk) })
		staleAndValue := func() (values []float64) {
			out := make(chan prometheus.Metric, 2)
			collect(out)
			close(out)
			for sample := range out {
				var written dto.Metric
				require.NoError(t, sample.Write(&written))
				values = append(values, written.GetGauge().GetValue())
			}
			return values
		}
		disk <- 7
		require.Equal(t, []float64{0, 7}, staleAndValue())
		require.Equal(t, []float64{1, 7}, staleAndValue())
		require.Equal(t, []float64{1, 7}, staleAndValue())

		disk <- 8 // The bubble would not end if a second call were waiting.
		synctest.Wait()
		disk <- 9
		require.Equal(t, []float64{0, 9}, staleAndValue())
	})
}
