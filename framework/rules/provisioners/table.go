package provisioners

import (
	storagev1 "k8s.io/api/storage/v1"

	"github.com/podproof/podproof/framework/rules/ownership"
)

// The provisioners that code refers to.
const (
	AzureFile = "file.csi.azure.com"
	LocalPath = "rancher.io/local-path"
	NFS       = "nfs.csi.k8s.io"

	azureDisk      = "disk.csi.azure.com"
	ebs            = "ebs.csi.aws.com"
	efs            = "efs.csi.aws.com"
	filestore      = "filestore.csi.storage.gke.io"
	persistentDisk = "pd.csi.storage.gke.io"
)

const (
	csi  = ownership.CSI
	file = storagev1.FileFSGroupPolicy

	onTheServer = "Give the directory to a group on the server, and list that group in supplementalGroups."
	chownOnce   = "Give the volume's root to the pod's user once, from a container that runs as root."
)

func read(repository, version string, files ...string) Source {
	return Source{Repository: repository, Version: version, Files: files}
}

// classParameters holds the classes whose volumes differ from their provisioner's defaults.
var classParameters = map[string]map[string]string{
	"azureblob-nfs-premium": {"protocol": "nfs"},
	"topolvm-provisioner":   {"csi.storage.k8s.io/fstype": "xfs"},
}

// The table leaves out the class names "standard" and "default", which mean something else on each platform.
var table = []Provisioner{
	{
		Name: ebs, Title: "Amazon EBS", Makes: Disk, Plugin: csi, Policy: file, FSType: "ext4",
		Classes: []string{"gp3", "gp2", "ebs-sc", "ebs-csi-default-sc"},
		Source:  read("kubernetes-sigs/aws-ebs-csi-driver", "v1.64.0", "deploy/kubernetes/base/csidriver.yaml", "deploy/kubernetes/base/controller.yaml"),
	},
	{
		Name: efs, Title: "Amazon EFS", Makes: Share, OverNFS: true, Plugin: csi, OpenToAll: true,
		Instead: "Use an access point, through which every pod acts as one user; the class's parameters uid and gid choose it.",
		Classes: []string{"efs-sc"},
		Source:  read("kubernetes-sigs/aws-efs-csi-driver", "v3.4.1", "deploy/kubernetes/base/csidriver.yaml", "pkg/driver/controller.go"),
	},
	{
		Name: "s3.csi.aws.com", Title: "Mountpoint for Amazon S3", Makes: Bucket, Plugin: csi, Group: MountOption,
		Instead: "Set uid, gid and allow-other in the PV's mountOptions.",
		Source:  read("awslabs/mountpoint-s3-csi-driver", "v2.7.0", "deploy/kubernetes/base/csidriver.yaml", "pkg/driver/node/node.go"),
	},
	{
		Name: persistentDisk, Title: "Google Persistent Disk", Makes: Disk, Plugin: csi, FSType: "ext4",
		Classes: []string{"standard-rwo", "premium-rwo"},
		Source: read("kubernetes-sigs/gcp-compute-persistent-disk-csi-driver", "v1.26.4",
			"deploy/kubernetes/base/controller/v1_csidriver.yaml", "deploy/kubernetes/base/controller/controller.yaml"),
	},
	{
		Name: filestore, Title: "Google Filestore", Makes: Share, OverNFS: true, Plugin: csi, Policy: file, Instead: chownOnce,
		Classes: []string{"standard-rwx", "premium-rwx", "enterprise-rwx"},
		Source:  read("kubernetes-sigs/gcp-filestore-csi-driver", "v1.13.1", "deploy/kubernetes/overlays/stable-master/fsgrouppolicy.yaml"),
	},
	{
		Name: "gcsfuse.csi.storage.gke.io", Title: "Cloud Storage FUSE", Makes: Bucket, Plugin: csi, Policy: storagev1.NoneFSGroupPolicy, Group: MountOption,
		Instead: "Set gid, file-mode and dir-mode in the mount options.",
		Source: read("GoogleCloudPlatform/gcs-fuse-csi-driver", "v1.24.4",
			"deploy/base/setup/csi_driver.yaml", "pkg/csi_driver/gcs_fuse_driver.go", "pkg/csi_driver/utils.go"),
	},
	{
		Name: "lustre.csi.storage.gke.io", Title: "Google Managed Lustre", Makes: Share, Plugin: csi, Group: RootOnly,
		Source: read("GoogleCloudPlatform/lustre-csi-driver", "v0.6.11",
			"deploy/base/setup/csi_driver.yaml", "pkg/csi_driver/lustre_driver.go", "pkg/csi_driver/node.go"),
	},
	{
		Name: azureDisk, Title: "Azure Disk", Makes: Disk, Plugin: csi, Policy: file,
		Classes: []string{"managed-csi", "managed-csi-premium", "managed-premium"},
		Source:  read("kubernetes-sigs/azuredisk-csi-driver", "v1.34.5", "deploy/csi-azuredisk-driver.yaml", "deploy/csi-azuredisk-controller.yaml"),
	},
	{
		Name: AzureFile, Title: "Azure Files", Makes: Share, Plugin: csi, Group: MountOption, WalksOver: []string{"nfs"}, OpenToAll: true,
		Instead: "Over SMB, set gid, file_mode and dir_mode in mountOptions; over NFS, set the parameter mountPermissions.",
		Classes: []string{"azurefile-csi", "azurefile-csi-premium", "azurefile", "azurefile-premium"},
		Source: read("kubernetes-sigs/azurefile-csi-driver", "v1.35.7",
			"deploy/csi-azurefile-driver.yaml", "pkg/azurefile/azurefile.go", "pkg/azurefile/nodeserver.go"),
	},
	{
		Name: "blob.csi.azure.com", Title: "Azure Blob Storage", Makes: Bucket, Plugin: csi, Group: MountOption, WalksOver: []string{"nfs", "nfsv3", "aznfs"},
		Instead: "With blobfuse, put -o allow_other in mountOptions; over NFS, set the parameter mountPermissions.",
		Classes: []string{"azureblob-fuse-premium", "azureblob-nfs-premium"},
		Source:  read("kubernetes-sigs/blob-csi-driver", "v1.27.9", "deploy/csi-blob-driver.yaml", "pkg/blob/blob.go", "pkg/blob/nodeserver.go"),
	},
	{
		Name: "diskplugin.csi.alibabacloud.com", Title: "Alibaba Cloud Disk", Makes: Disk, Plugin: csi, FSType: "ext4",
		Classes: []string{"alicloud-disk-essd", "alicloud-disk-ssd", "alicloud-disk-topology-alltype"},
		Source: read("kubernetes-sigs/alibaba-cloud-csi-driver", "v1.37.1",
			"deploy/charts/alibaba-cloud-csi-driver/templates/csi-driver.yaml", "deploy/charts/alibaba-cloud-csi-driver/templates/controller.yaml"),
	},
	{
		Name: "dobs.csi.digitalocean.com", Title: "DigitalOcean Volumes", Makes: Disk, Plugin: csi, FSType: "ext4",
		Classes: []string{"do-block-storage"},
		Source:  read("digitalocean/csi-digitalocean", "v4.16.0", "deploy/kubernetes/releases/csi-digitalocean-v4.16.0/driver.yaml"),
	},
	{
		Name: "csi.hetzner.cloud", Title: "Hetzner Volumes", Makes: Disk, Plugin: csi, Policy: file, FSType: "ext4",
		Classes: []string{"hcloud-volumes"},
		Source:  read("hetznercloud/csi-driver", "v2.22.1", "deploy/kubernetes/hcloud-csi.yml"),
	},
	{
		Name: "cinder.csi.openstack.org", Title: "OpenStack Cinder", Makes: Disk, Plugin: csi, FSType: "ext4",
		Classes: []string{"csi-cinder-sc-delete", "csi-cinder-sc-retain"},
		Source: read("kubernetes/cloud-provider-openstack", "v1.36.0",
			"manifests/cinder-csi-plugin/csi-cinder-driver.yaml", "manifests/cinder-csi-plugin/cinder-csi-controllerplugin.yaml"),
	},
	{
		Name: "csi.vsphere.vmware.com", Title: "vSphere", Makes: Disk, Plugin: csi, FSType: "ext4", Instead: chownOnce,
		Source: read("kubernetes-sigs/vsphere-csi-driver", "v3.7.3", "manifests/vanilla/vsphere-csi-driver.yaml"),
	},
	{
		Name: "csi.trident.netapp.io", Title: "NetApp Trident", Makes: Disk, Plugin: csi,
		Instead: "On a disk, set csi.storage.k8s.io/fstype in the class; on a share, set the backend's unixPermissions.",
		Source:  read("NetApp/trident", "v26.06.0", "cli/k8s_client/yaml_factory.go", "storage_drivers/ontap/ontap_common.go"),
	},
	{
		Name: "rbd.csi.ceph.com", Ending: ".rbd.csi.ceph.com", Title: "Ceph RBD", Makes: Disk, Plugin: csi, Policy: file, FSType: "ext4",
		Classes: []string{"rook-ceph-block", "ceph-block", "csi-rbd-sc"},
		Source:  read("ceph/ceph-csi", "v3.12.2", "deploy/rbd/kubernetes/csidriver.yaml", "deploy/rbd/kubernetes/csi-rbdplugin-provisioner.yaml"),
	},
	{
		Name: "cephfs.csi.ceph.com", Ending: ".cephfs.csi.ceph.com", Title: "CephFS", Makes: Share, Plugin: csi, Policy: file, Instead: chownOnce,
		Classes: []string{"rook-cephfs", "ceph-filesystem", "csi-cephfs-sc"},
		Source:  read("ceph/ceph-csi", "v3.12.2", "deploy/cephfs/kubernetes/csidriver.yaml", "deploy/cephfs/kubernetes/csi-cephfsplugin-provisioner.yaml"),
	},
	{
		// A share gets mode 0777 in pkg/server/share_manager.go of longhorn/longhorn-share-manager, at commit b135b360.
		Name: "driver.longhorn.io", Title: "Longhorn", Makes: Disk, Plugin: csi, FSType: "ext4", OpenShares: true, Instead: chownOnce,
		Classes: []string{"longhorn"},
		Source:  read("longhorn/longhorn-manager", "v1.12.1", "csi/deployment.go"),
	},
	{
		Name: "local.csi.openebs.io", Title: "OpenEBS LVM", Makes: Disk, Plugin: csi, FSType: "ext4",
		Classes: []string{"openebs-lvmpv"},
		Source:  read("openebs/lvm-localpv", "v1.5.0", "deploy/lvm-operator.yaml"),
	},
	{
		Name: "zfs.csi.openebs.io", Title: "OpenEBS ZFS", Makes: Disk, Plugin: csi, FSType: "ext4",
		Classes: []string{"openebs-zfspv"},
		Source:  read("openebs/zfs-localpv", "v2.6.2", "deploy/zfs-operator.yaml"),
	},
	{
		Name: "openebs.io/local", Title: "OpenEBS Hostpath", Makes: Directory, Plugin: ownership.Local, OpenToAll: true,
		Classes: []string{"openebs-hostpath"},
		Source:  read("openebs/dynamic-localpv-provisioner", "v4.0.0", "cmd/provisioner-localpv/app/provisioner_hostpath.go"),
	},
	{
		Name: "topolvm.io", Title: "TopoLVM", Makes: Disk, Plugin: csi,
		Instead: "Set csi.storage.k8s.io/fstype in the class, as its chart does.",
		Classes: []string{"topolvm-provisioner"},
		Source:  read("topolvm/topolvm", "v0.41.0", "charts/topolvm/templates/controller/csidriver.yaml", "charts/topolvm/values.yaml"),
	},
	{
		Name: NFS, Title: "csi-driver-nfs", Makes: Share, OverNFS: true, Plugin: csi, Policy: file, Instead: onTheServer,
		Classes: []string{"nfs-csi"},
		Source:  read("kubernetes-csi/csi-driver-nfs", "v4.13.4", "deploy/csi-nfs-driverinfo.yaml", "deploy/csi-nfs-controller.yaml"),
	},
	{
		Name: "k8s-sigs.io/nfs-subdir-external-provisioner", Ending: "nfs-subdir-external-provisioner", Title: "NFS subdir provisioner",
		Makes: Share, Plugin: ownership.NFS, OpenToAll: true, Instead: onTheServer,
		Classes: []string{"nfs-client"},
		Source:  read("kubernetes-sigs/nfs-subdir-external-provisioner", "v4.0.2", "cmd/nfs-subdir-external-provisioner/provisioner.go"),
	},
	{
		Name: "smb.csi.k8s.io", Title: "csi-driver-smb", Makes: Share, Plugin: csi, Group: MountOption,
		Instead: "Set gid, file_mode and dir_mode in mountOptions.",
		Classes: []string{"smb"},
		Source:  read("kubernetes-csi/csi-driver-smb", "v1.20.3", "deploy/csi-smb-driver.yaml", "pkg/smb/smb.go", "pkg/smb/nodeserver.go"),
	},
	{
		Name: LocalPath, Title: "local-path", Makes: Directory, Plugin: ownership.HostPath, OpenToAll: true,
		Instead: "Annotate a new claim with volumeType: local, which makes a PV that fsGroup applies to.",
		Classes: []string{"local-path"},
		Source:  read("rancher/local-path-provisioner", "v0.0.37", "provisioner.go", "deploy/local-path-storage.yaml"),
	},
	{
		Name: "k8s.io/minikube-hostpath", Title: "minikube", Makes: Directory, Plugin: ownership.HostPath, OpenToAll: true, Instead: chownOnce,
		Source: read("kubernetes/minikube", "v1.38.1", "pkg/storage/storage_provisioner.go"),
	},
}
