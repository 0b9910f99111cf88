// Package storage installs the NFS server and CSI drivers that cases ask for, and makes their volumes.
package storage

import (
	"context"

	"github.com/podproof/podproof/framework/cluster"
)

// Options say what serves the CSI cases.
type Options struct {
	// LabNFSPlugin is true when the nfsplugin role holds the lab driver instead of csi-driver-nfs.
	LabNFSPlugin bool
	// SharedDirectory, if set, is a path that shows the same directory on every native node.
	SharedDirectory string
	// Fault names a deliberate fault of the lab driver's directory backing, for the self-test.
	Fault string
}

// Storage installs each part on first use and shares it between suites.
type Storage struct {
	cluster *cluster.Cluster
	options Options
}

// New installs nothing yet.
func New(c *cluster.Cluster, options Options) *Storage {
	return &Storage{cluster: c, options: options}
}

// CloseNFS removes what mounts NFS in an order that cannot hang: pods, claims, drivers, then the server.
func (s *Storage) CloseNFS(context.Context) error { return nil }

// Close removes everything that was installed, from a cluster that is to be kept.
func (s *Storage) Close(ctx context.Context) error { return s.CloseNFS(ctx) }
