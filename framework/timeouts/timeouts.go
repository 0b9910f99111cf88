// Package timeouts is the one table of how long podproof waits for anything.
package timeouts

import "time"

// The defaults for one ordinary step, such as starting a pod or provisioning a volume.
const (
	Step         = 2 * time.Minute
	EmulatedStep = 6 * time.Minute
	// ExistingClusterStep allows for pulling an image, and for a cloud that makes and attaches a disk.
	ExistingClusterStep = 5 * time.Minute
	// Exec is for one command in a pod, on any node.
	Exec = EmulatedStep
	// Visibility is how long files may take to show through a second mount, on a driver that caches.
	Visibility = time.Minute
	// TakeUp is how long a controller has to begin a snapshot or an expansion that only a class, and no driver file, promises.
	TakeUp = 15 * time.Second
	// LogLine is how long a line may take from a DNS server to the suite.
	LogLine = 30 * time.Second
)

// Answers.
const (
	APIAnswer = 10 * time.Second
	// APIOutage is how long requests are held for an API server that has gone. One restarts in less.
	APIOutage = 2 * time.Minute
	// Diagnosis is for the reads that explain a failure, which outlive the failed wait's context.
	Diagnosis = 10 * time.Second
	// KubeletMetrics keeps a kubelet that hangs from holding up explain's answer.
	KubeletMetrics = time.Second
	// EngineAnswer is needed because a stuck daemon accepts connections and never answers.
	EngineAnswer   = 30 * time.Second
	RegistryAnswer = 5 * time.Second
)

// Setting up.
const (
	// EmulatedBoot allows for minutes of processor time, on cores that the running cases share.
	EmulatedBoot = 20 * time.Minute
	// DriverApply is for what a driver's object may need first: its CRD, a default account, or a webhook's server.
	DriverApply = time.Minute
	DriverReady = 5 * time.Minute
	// DriverRegistration starts when the driver's pods are ready.
	DriverRegistration = 30 * time.Second
)

// Tearing down.
const (
	// TeardownStep is given to each step anew, so that one that hangs does not cost the others.
	TeardownStep = 5 * time.Minute
	// CaseCleanup is for undoing what one case did to a node.
	CaseCleanup = time.Minute
	// Erase is for deleting a volume's files.
	Erase = 2 * time.Minute
	// InterruptedWalk is all that an interrupted run waits for a pod that a walk holds. A walk cannot be cancelled.
	InterruptedWalk = 15 * time.Second
	// PendingClaim lets a claim bind. One that is deleted while its volume is being made can leave that volume behind.
	PendingClaim = 30 * time.Second
	// ProgramExit is how long a cancelled program has to undo its mounts and temporary files.
	ProgramExit = 10 * time.Second
	// OrphanedCommands is for the engine commands that kind started for a killed run.
	OrphanedCommands = 30 * time.Second
)

// Suite replaces Ginkgo's default of an hour, which is less than a long ladder takes. Each wait has its own limit above.
const Suite = 7 * 24 * time.Hour
