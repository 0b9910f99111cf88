package chart

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// load adds the dependencies that lie in other folders, as `helm dependency build` would. above are the charts that need this one.
func load(source string, above ...string) (*helm.Chart, error) {
	chart, err := loader.Load(source)
	if err != nil {
		return nil, err
	}
	if slices.Contains(above, chart.Name()) {
		return nil, fmt.Errorf("%s depends on itself", chart.Name())
	}
	for _, wanted := range chart.Metadata.Dependencies {
		dir, isLocal := strings.CutPrefix(wanted.Repository, "file://")
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(source, dir)
		}
		if isLocal && !has(chart, wanted) && Is(dir) {
			dependency, err := load(dir, append(above, chart.Name())...)
			if err != nil {
				return nil, err
			}
			chart.AddDependency(dependency)
		}
	}
	return chart, nil
}

func has(chart *helm.Chart, wanted *helm.Dependency) bool {
	return slices.ContainsFunc(chart.Dependencies(), func(present *helm.Chart) bool { return present.Name() == wanted.Name })
}

// missingDependencies names those that the values leave switched on, and that are not at hand.
func missingDependencies(chart *helm.Chart) (missing []string) {
	for _, wanted := range chart.Metadata.Dependencies {
		if !has(chart, wanted) {
			missing = append(missing, wanted.Name)
		}
	}
	for _, present := range chart.Dependencies() {
		missing = append(missing, missingDependencies(present)...)
	}
	return missing
}
