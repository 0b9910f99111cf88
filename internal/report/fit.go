package report

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// interval is an estimate with its 95% confidence interval, whose ends are NaN if there are too few samples for one.
type interval struct{ value, low, high float64 }

func (i interval) mapped(f func(float64) float64) interval {
	low, high := f(i.low), f(i.high)
	return interval{f(i.value), min(low, high), max(low, high)}
}

func withError(value, standardError float64, freedom int) interval {
	margin := math.NaN()
	if freedom > 0 {
		margin = standardError * distuv.StudentsT{Sigma: 1, Nu: float64(freedom)}.Quantile(0.975)
	}
	return interval{value, value - margin, value + margin}
}

// walkFit describes walk = cost × files^exponent. The cost is fitted with the exponent held at one.
// The exponent is NaN if all samples are of one size.
type walkFit struct{ cost, exponent interval }

// fitWalks works on logarithms, since a walk's error is in proportion to its length. All values must be positive.
func fitWalks(files, seconds []float64) walkFit {
	n := len(files)
	x, y, logCost := make([]float64, n), make([]float64, n), make([]float64, n)
	for i := range n {
		x[i], y[i] = math.Log(files[i]), math.Log(seconds[i])
		logCost[i] = y[i] - x[i]
	}
	mean, deviation := stat.MeanStdDev(logCost, nil)
	fit := walkFit{
		cost:     withError(mean, stat.StdErr(deviation, float64(n)), n-1).mapped(math.Exp),
		exponent: withError(math.NaN(), 0, 0),
	}
	if n < 3 {
		// The interval of two samples spans orders of magnitude, and says nothing.
		fit.cost.low, fit.cost.high = math.NaN(), math.NaN()
	}
	if slices.Min(files) == slices.Max(files) {
		return fit
	}
	intercept, slope := stat.LinearRegression(x, y, nil, false)
	squares := 0.0
	for i := range n {
		residual := y[i] - intercept - slope*x[i]
		squares += residual * residual
	}
	fit.exponent = withError(slope, math.Sqrt(squares/float64(n-2)/(stat.Variance(x, nil)*float64(n-1))), n-2)
	return fit
}
