package facts

// VendorApplied is the fact that holds a driver to its own claim, and so is always expected.
const VendorApplied = "fsGroup is applied, as the driver file says"

// VendorWrite is the Permission to append to a file that an earlier pod wrote.
const VendorWrite = "write the seeded file"

// The keys of the details that describe a volume's mount, as its pod saw it.
const (
	DetailFileSystem   = "file system"
	DetailMountOptions = "mount options"
)
