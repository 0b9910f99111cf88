package kustomization

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// pipeIn is the way out for a kustomization that may be sound, but takes the network or another program to build.
const pipeIn = "pipe in what `kubectl kustomize` prints"

var (
	// loadedKeys are those whose values kustomize loads, in a kustomization and in the settings of its built-in plugins.
	loadedKeys = []string{
		"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
		"patchesStrategicMerge", "path", "paths", "files", "env", "envs", "targetFilePath",
	}
	// remote is what kustomize takes for a URL or a Git repository. A generator's file may have KEY= before it.
	remote = regexp.MustCompile(`(?i)^([^=\n]*=)?(git::)?((https?|ssh|file)://|[a-z][a-z0-9-]*@[^\n]*[:/]|github\.com[:/])`)
)

// checkLocal refuses a kustomization that names anything remote, or whose plugins' settings do.
// It reads them with kustomize's own decoders, so that the two cannot disagree.
func (f *guardedFiles) checkLocal(path string, text []byte) error {
	var (
		k    types.Kustomization
		keys map[string]any
	)
	if k.Unmarshal(text) != nil || yaml.Unmarshal(text, &keys) != nil {
		// kustomize refuses it too, and says why.
		return nil
	}
	if len(k.HelmCharts)+len(k.HelmChartInflationGenerator) > 0 {
		return fmt.Errorf("%s runs helm, which podproof does not; %s with --enable-helm", path, pipeIn)
	}
	if err := checkNames(path, keys, false); err != nil {
		return err
	}
	if slices.Contains(f.checking, path) {
		return fmt.Errorf("%s is a part of its own plugins", path)
	}
	f.checking = append(f.checking, path)
	defer func() { f.checking = f.checking[:len(f.checking)-1] }()
	for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		plugins, err := f.pluginsOf(f.roots[path], entry)
		if err != nil {
			return err
		}
		for _, plugin := range plugins {
			if plugin.GetApiVersion() != "builtin" {
				return fmt.Errorf("%s runs the plugin %.70q, which podproof does not; %s", path, plugin.GetKind(), pipeIn)
			}
			if keys, err = plugin.Map(); err == nil {
				err = checkNames(path, keys, false)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// pluginsOf gives the settings that an entry holds itself, or names as a file or a kustomization.
func (f *guardedFiles) pluginsOf(dir, entry string) ([]*resource.Resource, error) {
	factory := provider.NewDefaultDepProvider().GetResourceFactory()
	if plugins, err := factory.SliceFromBytes([]byte(entry)); err == nil {
		return plugins, nil
	}
	if !filepath.IsAbs(entry) {
		entry = filepath.Join(dir, entry)
	}
	if f.IsDir(entry) {
		built, err := f.build(entry)
		if err != nil {
			return nil, err
		}
		return built.Resources(), nil
	}
	text, err := f.ReadFile(entry)
	if err != nil {
		return nil, err
	}
	return factory.SliceFromBytes(text)
}

func checkNames(path string, value any, loaded bool) (err error) {
	switch value := value.(type) {
	case string:
		if loaded && remote.MatchString(value) {
			return fmt.Errorf("%s names a remote file or repository, which is not fetched; %s", path, pipeIn)
		}
	case []any:
		for i := 0; err == nil && i < len(value); i++ {
			err = checkNames(path, value[i], loaded)
		}
	case map[string]any:
		for key, inner := range value {
			if err := checkNames(path, inner, slices.ContainsFunc(loadedKeys, func(k string) bool { return strings.EqualFold(k, key) })); err != nil {
				return err
			}
		}
	}
	return err
}
