package cluster

import "testing"

func TestARunGrowsWithTheKernelsLimitAndOnlySoFar(t *testing.T) {
	for limit, want := range map[int]int{0: 4, 64: 4, 128: 4, 255: 4, 256: 8, 512: 16, 8192: 16} {
		c := Offline(Options{})
		if c.FitInotifyLimit(limit); c.DriversAtOnce() != want {
			t.Errorf("under %d instances: %d drivers at once, want %d", limit, c.DriversAtOnce(), want)
		}
	}
}
