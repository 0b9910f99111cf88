package scale

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/podproof/podproof/framework/cluster"
)

const (
	operationMetric = "storage_operation_duration_seconds"
	walkOperation   = `operation_name="volume_apply_access_control"`
	// anyCSIDriver stands for the series of every CSI driver.
	anyCSIDriver = "kubernetes.io/csi:"
)

// reading is the kubelet's running total for one volume plugin.
type reading struct {
	walks   int
	seconds float64
}

func readMeter(ctx context.Context, c *cluster.Cluster, node cluster.Node, plugin string) (reading, error) {
	ctx, cancel := context.WithTimeout(ctx, node.Patience())
	defer cancel()
	metrics, err := c.API.CoreV1().RESTClient().Get().Resource("nodes").Name(node.Name).SubResource("proxy").Suffix("metrics").Stream(ctx)
	if err != nil {
		return reading{}, fmt.Errorf("read the metrics of node %s: %w", node.Name, err)
	}
	total, err := parseMeter(metrics, plugin)
	return total, errors.Join(err, metrics.Close())
}

func parseMeter(metrics io.Reader, plugin string) (reading, error) {
	// Of some thousand lines only a few matter.
	var wanted bytes.Buffer
	lines := bufio.NewScanner(metrics)
	for lines.Scan() {
		if line := lines.Text(); strings.HasPrefix(line, operationMetric) && strings.Contains(line, walkOperation) {
			wanted.WriteString(line + "\n")
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err := errors.Join(lines.Err(), err); err != nil {
		return reading{}, fmt.Errorf("parse the kubelet's metrics: %w", err)
	}
	sum := func(suffix string) float64 {
		total := 0.0
		for _, series := range families[operationMetric+suffix].GetMetric() {
			for _, label := range series.GetLabel() {
				if value := label.GetValue(); label.GetName() == "volume_plugin" &&
					(value == plugin || plugin == anyCSIDriver && strings.HasPrefix(value, plugin)) {
					total += series.GetUntyped().GetValue()
				}
			}
		}
		return total
	}
	return reading{walks: int(sum("_count")), seconds: sum("_sum")}, nil
}
