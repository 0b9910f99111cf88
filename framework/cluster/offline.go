package cluster

// Offline stands for a cluster that is never reached. It serves to build objects, and must not be asked to act.
func Offline(options Options, nodes ...Node) *Cluster {
	return &Cluster{options: options, nodes: nodes}
}
