kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
  - role: worker
networking:
  # A fixed search list makes query counts the same on every host.
  dnsSearch: [node.podproof.test]
kubeadmConfigPatches:
  # Hundreds of claims and pods come at once, and the cluster is thrown away afterwards.
  - |
    kind: ClusterConfiguration
    etcd:
      local:
        extraArgs:
          unsafe-no-fsync: "true"
    controllerManager:
      extraArgs:
        leader-elect: "false"
        kube-api-qps: "1000"
        kube-api-burst: "2000"
        pvclaimbinder-sync-period: 3s
    scheduler:
      extraArgs:
        leader-elect: "false"
        kube-api-qps: "1000"
        kube-api-burst: "2000"
  - |
    kind: KubeletConfiguration
    kubeAPIQPS: 1000
    kubeAPIBurst: 2000
    eventRecordQPS: 1000
    eventBurst: 2000
    maxPods: 250
    # From 1.35 a kubelet refuses a cgroup v1 host without this. Before 1.31 kubeadm warns of it and goes on.
    failCgroupV1: false
    # A volume of a driver that may need attaching waits for the next of these updates.
    nodeStatusUpdateFrequency: 2s
  # Pods run on both nodes.
  - |
    kind: InitConfiguration
    nodeRegistration:
      taints: []
